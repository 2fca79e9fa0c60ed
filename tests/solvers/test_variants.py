"""Runs variants.toml through the harness, on the CPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_the_variants_meant_for_gpus_are_right():
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "variants.toml", "--kw-device=cpu", "--kw-require-all"],
        cwd=HERE,
        env={**os.environ, "PYTHONPATH": path, "KERNWARD_PLUGINS": "as_on_a_gpu"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"\b17 passed", done.stdout)
