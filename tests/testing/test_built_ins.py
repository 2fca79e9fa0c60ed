"""The kit on the built-in solvers. Builds are what takes the time, so this asks for few problems."""

from kernward.plugins.registry import load_registry


def test_every_built_in_solver_conforms(project):
    registry = load_registry()
    lines = ["from kernward.testing import conformance"]
    chosen = ["test_tuned[tunables]"]
    for name, solver in registry.solvers.items():
        if registry.origin(name).package == "kernward":
            lines.append(f'test_{name} = conformance("{name}", problems=4)')
            checks = ("plans", "indices") if solver.requires.vendor else ("shapes", "plans", "indices")
            chosen += [f"test_{name}[{check}]" for check in checks]
    # Each tuned tile is a build, so one solver stands for those that share its tiling. It has a workspace.
    lines.append('test_tuned = conformance("ImplicitGemm", problems=1)')
    project.write("test_kit.py", "\n".join(lines))
    finished = project.pytest(*(f"test_kit.py::{item}" for item in chosen))
    assert finished.outcomes == dict.fromkeys(chosen, "passed")
