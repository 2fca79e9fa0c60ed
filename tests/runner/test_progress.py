from kernward.child.progress import Progress, ProgressWriter, read_progress
from kernward.child.protocol import Phase


def test_only_planning_and_launching_count_and_only_in_their_own_call(tmp_path, monkeypatch):
    moments = iter([10, 11, 13, 20, 24, 40, 50])
    monkeypatch.setattr("kernward.child.progress.time", type("Clock", (), {"monotonic": moments.__next__}))
    with (tmp_path / "progress").open("w+b") as file:
        writer = ProgressWriter(file.fileno())
        assert read_progress(file.fileno(), 0) is None
        writer.begin()
        writer.enter(Phase.PLAN, "a solver with a long name")
        for phase in (Phase.BUILD, Phase.LAUNCH, Phase.WAIT, Phase.LAUNCH):
            writer.enter(phase, "k")
        assert read_progress(file.fileno(), 9) == Progress(Phase.LAUNCH, "k", since=40, spent=2 + 4)
        assert read_progress(file.fileno(), 45) is None
        writer.begin()
        assert read_progress(file.fileno(), 45) == Progress(Phase.START, "", since=50, spent=0)
