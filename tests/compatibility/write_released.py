"""Writes released/. Run it only with commit c01f942, the release of 0.1.0, installed or first on the path:

    python tests/compatibility/write_released.py CHECKOUT_OF_THAT_COMMIT

Its imports are that commit's, and stay as they are when modules move.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from describe import key_paths, public_names
from kernward.search.protocol import Outline
from kernward.search.recall import Recall

from kernward.stores.database import Database
from kernward.stores.kernels import Compiled, KernelStore, signatures_from

HERE = Path(__file__).resolve().parent
RELEASED = HERE / "released"
WITH_JSON = [
    "tune --json --device cpu twice -n 64",
    "precompile --json --device cpu 'twice -n 64'",
    "find --json --device cpu twice -n 64",
    "find --json --device cpu twice -n 13",
    "run --json --device cpu twice -n 13",
    "db check --json --device cpu",
    "devices --json",
    "doctor --json --device cpu",
    "solvers --json",
    "solvers --json twice -n 64",
    "inspect --json old.ptx",
    "inspect --json --diff old.ptx new.ptx",
    "trace --json -- true",
]


def output(line, **options):
    return subprocess.run(
        [sys.executable, "-m", *shlex.split(line)], stdout=subprocess.PIPE, text=True, **options
    ).stdout


def save(name, value):
    (RELEASED / name).write_text(json.dumps(value, indent=1) + "\n")


def write_results():
    author = "-c user.name=user -c user.email=user@example.com"
    subprocess.run(f"git init -q && git {author} commit -q --allow-empty -m start", shell=True, check=True)
    output("pytest --kw-device cpu --kw-results baseline.json")
    output(
        "pytest --kw-device cpu --kw-results results.json"
        " --kw-baseline baseline.json --kw-threshold 900 --kw-shard 1/1 -n 1"
    )
    shutil.copy("results.json", RELEASED)
    shutil.copy("home/durations/v1.sqlite3", RELEASED / "durations.sqlite3")
    save("compare.json", json.loads(output("kernward compare --json results.json results.json")))


def write_stores():
    target = json.loads(output("kernward db check --json --device cpu"))["target"]
    # Real keys of these two stores, and a real plan's files, hold on one machine only. So the release's own
    # code writes records whose keys hold anywhere.
    (built,) = (
        one for one in Database(target, "kernels").everything() if [k["name"] for k in one.body] == ["twice"]
    )
    for name in ("kernels", "plans"):
        Database(target, name).file.unlink()
    KernelStore(target, "a compiler").put(
        "a digest", Compiled(signatures_from(built.body, Path("doubling.cl")), bytes(range(256)))
    )
    Recall(target).put(
        "a question", [Outline(fingerprint="f00d", workspace_bytes=256, steps=2, files={"absent.h": None})]
    )
    shutil.copytree(f"home/stores/{target}", RELEASED / "stores", ignore=shutil.ignore_patterns(".*"))
    save(
        "export.json",
        json.loads(
            output(f"kernward db export --json --target {target} {shlex.quote(str(RELEASED / 'export.zip'))}")
        ),
    )


def main(checkout):
    shutil.rmtree(RELEASED, ignore_errors=True)
    RELEASED.mkdir()
    listed = output("pytest --collect-only -q --kw-check-only regressions", cwd=checkout).splitlines()
    (RELEASED / "case_ids.txt").write_text("".join(f"{line}\n" for line in sorted(listed) if "::" in line))
    names = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in public_names().items())
    (RELEASED / "public_names.json").write_text(f"{{\n{names}\n}}\n")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chdir(shutil.copytree(HERE / "project", folder, dirs_exist_ok=True))
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        os.environ.update(KERNWARD_HOME=f"{folder}/home", KERNWARD_PLUGINS="doubling", PYTHONPATH=path)
        write_results()
        save(
            "json_keys.json",
            {line: sorted(key_paths(json.loads(output(f"kernward {line}")))) for line in WITH_JSON},
        )
        write_stores()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
