"""The kit on the built-in solvers. Builds are what takes the time, so this asks for few problems.

Each tuned tile is a build too: solvers/variants.toml runs those.
"""

from kernward.suite.plugins import load_registry


def test_every_built_in_solver_conforms(project):
    registry = load_registry()
    lines = ["from kernward.testing import conformance"]
    chosen = []
    for name, solver in registry.solvers.items():
        if registry.origin(name).package == "kernward":
            lines.append(f'test_{name} = conformance("{name}", problems=2, stress=False)')
            needs_gpu = solver.requires.vendor or solver.requires.runtime
            checks = ("plans", "indices") if needs_gpu else ("shapes", "plans", "indices")
            chosen += [f"test_{name}[{check}]" for check in checks]
    project.write("test_kit.py", "\n".join(lines))
    finished = project.pytest(*(f"test_kit.py::{item}" for item in chosen))
    assert finished.outcomes == dict.fromkeys(chosen, "passed")
