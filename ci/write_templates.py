"""Write the pipeline templates in this folder, from the same source as those of `kernward init`."""

from pathlib import Path

from kernward.cli.pipelines import Pipeline, render

FILES = {"github": "github-actions.yml", "gitlab": "gitlab-ci.yml", "jenkins": "Jenkinsfile"}
OWN = Pipeline(
    script="ci/stage",
    checks=("lint", "check"),
    cpu_cases="-m faults",
    home="build/kernward",
    reports="reports",
)

if __name__ == "__main__":
    for service, name in FILES.items():
        Path(__file__).with_name(name).write_text(render(service, OWN), encoding="utf-8")
