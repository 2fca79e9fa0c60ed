"""Filling in the template, and putting the files where nothing was before."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import jinja2

from kernward.model.errors import KernwardError
from kernward.scaffold.names import Names

_TEMPLATE = Path(__file__).with_name("template")


def package_files(names: Names, source: str | None) -> dict[Path, str]:
    """Each file's text, by its path in the package. `module` in a template's path stands for its name."""
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    # A JSON string is a YAML one too.
    values = asdict(names) | {"source": source and json.dumps(source, ensure_ascii=False)}
    return {
        Path(str(file.relative_to(_TEMPLATE).with_suffix("")).replace("module", names.module)): (
            environment.from_string(file.read_text(encoding="utf-8")).render(values)
        )
        for file in sorted(_TEMPLATE.rglob("*.jinja"))
    }


def write_package(folder: Path, files: Mapping[Path, str]) -> None:
    """The folder is new, or empty but for `.git`. After a failure no file is left behind."""
    written = []
    try:
        if folder.exists() and (not folder.is_dir() or any(one.name != ".git" for one in folder.iterdir())):
            raise KernwardError(f"{folder} exists, and is not an empty folder; nothing was written")
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("x", encoding="utf-8") as file:
                written.append(folder / path)
                file.write(text)
    except OSError as error:
        for path in written:
            with suppress(OSError):
                path.unlink()
        raise KernwardError(f"cannot write {error.filename or folder}: {error.strerror}") from None
