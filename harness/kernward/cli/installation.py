"""Where a pipeline is to install Kernward from, since it is not on PyPI."""

import json
import re
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from kernward.model.errors import KernwardError

_SCP_STYLE = re.compile(r"([\w.-]+@[\w.-]+):(.+)")
_GIT_URL = re.compile(r"(git\+)?(https?|ssh|git|file)://\S+")


def given_source(text: str) -> str:
    """A git URL or a path, spelled so that pip cannot take it for a package's name."""
    if not text.strip() or not text.isprintable() or "${{" in text or text.startswith("-"):
        raise KernwardError(f"--kernward-from: {text!r} is neither a git URL nor a path")
    text = _as_url(text)
    if _GIT_URL.fullmatch(text):
        if _public(text) != text:
            raise KernwardError("--kernward-from: the URL holds a login, which does not belong in a CI file")
        return f"git+{text.removeprefix('git+')}"
    if "://" in text:
        raise KernwardError(f"--kernward-from: {text!r} is not a git URL such as https://HOST/kernward.git")
    return text if text.startswith(("/", "./", "../")) else f"./{text}"


def installed_source() -> str | None:
    """Where this installation came from, if another machine can reach that: a git URL and commit, or a wheel.

    For a clone it is the clone's origin, provided that has the commit.
    """
    record = _origin()
    folder = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
    if record.get("vcs_info", {}).get("vcs") == "git":
        return f"git+{_public(record['url'])}@{record['vcs_info']['commit_id']}{folder}"
    if "archive_info" in record and record["url"].startswith("https://"):
        return _public(record["url"])
    clone = _path_of(record)
    if not (
        clone
        and (clone / ".git").exists()
        and _git(clone, "branch", "-r", "--contains=HEAD", "-l", "origin/*")
    ):
        return None
    url = _as_url(_git(clone, "config", "remote.origin.url"))
    return f"git+{_public(url)}@{_git(clone, 'rev-parse', 'HEAD')}" if _GIT_URL.fullmatch(url) else None


def installed_path() -> str | None:
    """The folder or the wheel that this installation came from; relative if it is in the working folder."""
    path = _path_of(_origin())
    if path and path.is_relative_to(Path.cwd()):
        return f"./{path.relative_to(Path.cwd())}"
    return str(path) if path else None


def _origin() -> dict[str, Any]:
    return dict(json.loads(metadata.distribution("kernward").read_text("direct_url.json") or "{}"))


def _path_of(record: dict[str, Any]) -> Path | None:
    parts = urlsplit(record.get("url", ""))
    return Path(unquote(parts.path)) if parts.scheme == "file" else None


def _git(folder: Path, *words: str) -> str:
    try:
        return subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def _as_url(text: str) -> str:
    """git's short form, `git@host:path`, is one that pip does not take."""
    match = None if "://" in text else _SCP_STYLE.fullmatch(text)
    return f"ssh://{match[1]}/{match[2].lstrip('/')}" if match else text


def _public(url: str) -> str:
    """Without a password or token. The user of an ssh URL is no secret."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise KernwardError(f"Kernward's URL cannot be read: {error}") from None
    if parts.scheme.endswith("ssh") and not parts.password:
        return url
    return url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
