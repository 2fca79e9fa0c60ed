import re

import pytest

from kernward import Arg, Fill, Kernel, Launch, Local, Plan, Pointer, Scalar, Settings, Struct
from kernward.child.logs import log_job
from kernward.child.protocol import Job
from kernward.model.entries import Case, Entry, OpSpec
from kernward.reports.log import Level, Log


def test_arguments_are_named_and_decoded_by_type(capsys, tmp_path):
    args = [
        Scalar(type="float", value=1),
        Scalar(name="beta", type="half", value=0.1),
        Scalar(name="size", type="int2", value=[3, -4]),
        Pointer(name="p", buffer="workspace", access="out", offset=512, bytes=64),
        Local(bytes=256),
        Struct(name="s", fields=[Scalar(name="a", type="double", value=2), Scalar(type="int", value=7)]),
    ]
    kernel = Kernel(source="k.cl", name="k", args=[Arg(name="alpha", type="float")])
    plan = Plan(steps=[Fill(buffer="y"), Launch(kernel=kernel, args=args, global_size=[8])])
    case = Case(name="e", entry=Entry(name="e", file=tmp_path, spec=OpSpec("conv")))
    log_job(None, Job(case=case), plan)
    log_job(None, Job(case=case, settings=Settings(log_launches=True)), plan)
    assert capsys.readouterr().err.replace("kernward: ", "").splitlines() == [
        "fill buffer y with 0",
        "launch k, global (8,), local None",
        "  0: alpha = 1.0",
        "  1: beta = 0.1",
        "  2: size = (3, -4)",
        "  3: p = bytes 512 to 576 of buffer workspace (out)",
        "  4: argument 4 = 256 bytes of local memory",
        "  5: s = {a = 2.0, 7}",
    ]


@pytest.mark.parametrize(("level", "shown"), [(0, []), (3, ["error"]), (5, ["error", "warning", "info"])])
def test_levels_and_prefixes(capsys, level, shown):
    log = Log(Settings(log_level=level, log_elapsed=True, log_process=True))
    for one in Level:
        log.at(one, "text")
    line = r"kernward \[pid \d+, thread \d+\] \+\d+\.\d{3} ms: (\w+): text"
    assert [re.fullmatch(line, text)[1] for text in capsys.readouterr().err.splitlines()] == shown
