from dataclasses import replace
from pathlib import Path

import pytest

from kernward.formats.diff import Version, changes, diff

LAST = "    - { .name: on, .size: 4, .offset: 20, .value_kind: by_value, .value_type: i32 }\n"


def verdicts(found):
    return {(change.what, change.breaking) for change in found}


@pytest.fixture
def kernel(read, scale):
    return read(scale)[0]


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, set()),
        ({LAST: ""}, {("count", True)}),
        ({"name: n,": "name: @,", "name: on": "name: n", "name: @": "name: on"}, {("order", True)}),
        ({"name: on": "name: enabled"}, {("name", False)}),
        ({"i32": "f32"}, {("type", True)}),
        ({"i32": "u32"}, {("type", True)}),
        ({"f32": "f16"}, {("type", True)}),
        ({".value_type: i32": ".type_name: int"}, set()),
        ({", .value_type: i32": ""}, {("type", False)}),
        ({LAST: LAST.replace("4", "2").replace("i32", "i16")}, {("size", True), ("type", True)}),
        ({"offset: 20": "offset: 24", "size: 24": "size: 32"}, {("offset", True), ("segment", False)}),
        ({"const: false": "const: true"}, {("const", True)}),
        ({"const: true": "const: false"}, {("const", True)}),
        ({"const: false": "restrict: true"}, {("restrict", True)}),
        ({"[ 64, 1, 1 ]": "[ 128, 1, 1 ]"}, {("work-group", True)}),
        ({"size: 256": "size: 64"}, {("work-group", False)}),
        ({"size: 24": "size: 16"}, {("segment", False), ("metadata", True)}),
        ({"512": "1024"}, {("local-memory", False)}),
    ],
)
def test_changes(read, scale, kernel, edits, expected):
    for old, new in edits.items():
        scale = scale.replace(old, new)
    assert verdicts(changes(kernel, read(scale, name="new.s")[0])) == expected


def test_lifting_a_demand_is_harmless_and_making_one_is_not(kernel):
    free = replace(kernel, required_local=None)
    strict = replace(
        free, max_work_group=64, params=(replace(free.params[0], restrict=True), *free.params[1:])
    )
    assert verdicts(changes(free, strict)) == {("restrict", True), ("work-group", True)}
    assert verdicts(changes(strict, free)) == {("restrict", False), ("work-group", False)}


def test_an_insertion_is_told_once(kernel):
    y, x, n, on = kernel.params
    new = replace(kernel, segment_size=None, params=(y, x, replace(n, name="group", offset=24), n, on))
    assert [change.message for change in changes(kernel, new)] == [
        "takes 5 arguments, took 4",
        "argument 2 is new: i32 group",
        "positions changed: n from 2 to 3, on from 3 to 4",
    ]


def outcome(old, new):
    def version(root, kernels):
        return Version(root=root, kernels=[replace(each, file=root / name) for name, each in kernels.items()])

    found = diff(version(Path("old"), old), version(Path("new"), new))
    return [([change.what for change in each.changes], each.breaking) for each in found]


def test_matching(kernel):
    short = replace(kernel, params=kernel.params[:3])
    other = replace(kernel, arch="gfx90a")
    assert outcome({"a.s": kernel, "b.s": short}, {"a.s": kernel, "b.s": short}) == []
    assert outcome({"a.s": kernel}, {"sub/b.s": kernel}) == [(["moved"], False)]
    assert outcome({"a.s": kernel}, {"a.s": other}) == [(["added"], False), (["removed"], True)]
    assert outcome({"a.s": kernel}, {"a.s": replace(kernel, arch="")}) == []
    assert outcome({"a.s": kernel}, {"a.s": kernel, "b.s": short}) == [(["count", "count", "moved"], True)]
    assert outcome({"a.s": kernel, "b.s": kernel}, {"a.s": kernel}) == [(["moved"], False)]
    assert outcome({"a.s": kernel, "b.s": short}, {"a.s": kernel}) == [(["removed"], True)]
