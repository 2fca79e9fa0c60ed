import shutil
from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")


def test_find_budget_and_entries_beside_the_stores(project):
    shutil.copytree(SAMPLES, project.root / "plugins")
    project.plugin("twice_plugin", (SAMPLES / "twice_plugin.py").read_text())
    project.env["KERNWARD_HOME"] = str(project.root / "home")
    assert project.kernward("tune", "twice -n 8", "--solver", "Tunable", "--device", "cpu").status == 0
    for store in project.root.glob("home/stores/*/kernels.*.db"):
        store.write_text("damaged" * 100)
    project.write(
        "regressions/find.toml",
        """
        [defaults]
        op = "twice"
        args = "twice -n 8"
        env = { KERNWARD_FIND_ONLY_SOLVER = "Quick", KERNWARD_FIND_MODE = "normal" }

        [[entry]]
        name = "cold"
        find_budget = 1e-6

        [[entry]]
        name = "warm"
        find_budget = 1e-6
        precompile = true

        [[entry]]
        name = "ample"
        find_budget = 500

        [[entry]]
        name = "untuned"
        env = { KERNWARD_FIND_ONLY_SOLVER = "Tunable", KERNWARD_ENABLE_LOGGING = 1 }
        """,
    )
    done = project.pytest("-rP")
    outcomes, texts = (
        {name.partition("[")[0]: one for name, one in each.items()} for each in (done.outcomes, done.texts)
    )
    assert outcomes == {"cold": "failed", "warm": "failed", "ample": "passed", "untuned": "passed"}
    for word in ("[slow]", "look-up", "build", "cache miss", "copy", "run", "kernward precompile"):
        assert word in texts["cold"]
    assert "cache hit" in texts["warm"]
    assert "spin = 1500000" in done.out
    assert "set aside" in done.out
