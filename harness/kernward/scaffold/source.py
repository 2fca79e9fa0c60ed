"""Where the new package's CI installs Kernward from. Never an index: the name there may be anyone's."""

import json
import re
from importlib import metadata
from urllib.parse import urlsplit

from kernward.model.errors import KernwardError

_SCP_STYLE = re.compile(r"([\w.-]+@[\w.-]+):(.+)")
_GIT_URL = re.compile(r"(git\+)?(https?|ssh|git|file)://\S+")


def given_source(text: str) -> str:
    """A git URL or a path, spelled so that pip cannot take it for a package's name."""
    if not text.strip() or not text.isprintable() or "${{" in text or text.startswith("-"):
        raise KernwardError(f"--kernward-from: {text!r} is neither a git URL nor a path")
    if "://" not in text and (match := _SCP_STYLE.fullmatch(text)):
        text = f"ssh://{match[1]}/{match[2].lstrip('/')}"
    if _GIT_URL.fullmatch(text):
        if _public(text) != text:
            raise KernwardError("--kernward-from: the URL holds a login, which does not belong in a CI file")
        return f"git+{text.removeprefix('git+')}"
    if "://" in text:
        raise KernwardError(f"--kernward-from: {text!r} is not a git URL such as https://HOST/kernward.git")
    return text if text.startswith(("/", "./", "../")) else f"./{text}"


def installed_source() -> str | None:
    """The git URL and commit of this installation, if it came from one."""
    record = json.loads(metadata.distribution("kernward").read_text("direct_url.json") or "{}")
    if record.get("vcs_info", {}).get("vcs") != "git":
        return None
    folder = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
    return f"git+{_public(record['url'])}@{record['vcs_info']['commit_id']}{folder}"


def _public(url: str) -> str:
    """Without a password or token. The user of an ssh URL is no secret."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise KernwardError(f"Kernward's URL cannot be read: {error}") from None
    if parts.scheme.endswith("ssh") and not parts.password:
        return url
    return url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
