"""Which rows [arg-count] marks."""

import pytest

from kernward.contract.check import check_launch
from kernward.model.devices import Limits
from kernward.model.plans import Arg, Kernel, Launch, Scalar


@pytest.mark.parametrize(
    ("passed", "marked", "subject"),
    [
        (["a", "extra", "b", "c"], ["1"], "extra"),
        (["a", "c"], ["1"], "b"),
        (["a", "b", "c", "d", "e"], ["3", "4"], "d"),
        (["a", "extra", "renamed", "c"], ["3"], "c"),
        (["", "", "", ""], ["3"], "3"),
    ],
)
def test_names_find_the_stray_argument_where_they_can(passed, marked, subject):
    kernel = Kernel(source="k.cl", name="k", args=[Arg(name=name, type="int") for name in "abc"])
    args = [Scalar(name=name, type="int", value=0) for name in passed]
    (finding,) = check_launch(Launch(kernel=kernel, args=args, global_size=[1]), None, {}, Limits(), 1)
    assert [row[0] for row in finding.table.rows if row[-1]] == marked
    assert finding.subject == subject
