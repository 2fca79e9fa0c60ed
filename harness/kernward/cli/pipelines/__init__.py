"""The CI pipelines: of a user's project, of a new solver's package, and Kernward's own."""

import json
from dataclasses import dataclass
from pathlib import Path

import jinja2


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """What differs between projects. The defaults are those of `kernward init`."""

    source: str | None = None
    """Where pip finds Kernward."""
    packages: tuple[str, ...] = ("pocl-opencl-icd",)
    """Debian's, for the jobs that run on the service's own machines."""
    build: tuple[str, ...] = ()
    """Shell commands."""
    stages: bool = True
    """False for one job that runs everything on a CPU. Only GitHub's has that form."""
    launches: bool = True
    """False where that one job can only check contracts, since no CPU runs the kernels."""
    script: str = ""
    """The project's own, which sets up and runs a stage. It takes the place of all the fields above."""
    checks: tuple[str, ...] = ("check",)
    """The stages that need no GPU."""
    cpu_cases: str = ""
    """pytest's options for the cases that fit no GPU. With them, every case must run somewhere at night."""
    venv: str = ".kernward/venv"
    home: str = ".kernward/home"
    reports: str = "kernward-reports"

    def program(self, name: str) -> str:
        return f"{self.venv}/bin/{name}" if self.venv else name

    def stage(self, name: str) -> str:
        if self.script:
            return f"{self.script} {name}"
        choice = "--kw-check-only" if name == "check" else f"--kw-stage {name}"
        return f"{self.program('pytest')} regressions -n auto {choice}"

    def kernward(self, command: str) -> str:
        return f"{self.script or self.program('kernward')} {command}"


def render(service: str, pipeline: Pipeline) -> str:
    """For `github`, `gitlab` or `jenkins`. The templates' brackets are <<, <% and <#, as GitHub has {{."""
    environment = jinja2.Environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)  # It is YAML too.
    environment.filters["groovy"] = lambda text: "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return environment.get_template(f"{service}.jinja").render(project=pipeline)
