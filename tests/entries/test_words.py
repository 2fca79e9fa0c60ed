import shlex

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kernward import KernwardError
from kernward.formats.options import split_words


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.text("a-$ \t'\"\\", max_size=12))
def test_it_agrees_with_shlex(line):
    assume("\\a" not in line)
    try:
        words = shlex.split(line)
    except ValueError:
        with pytest.raises(KernwardError):
            split_words(line)
    else:
        assert split_words(line) == words


def test_continuations_join_and_windows_paths_survive():
    assert split_words(".\\bin\\run.exe \\\n  -n 1") == [".\\bin\\run.exe", "-n", "1"]


def test_curly_quotes_inside_plain_ones_are_text():
    assert split_words("'say \u201chi\u201d' it\u2019s") == ["say \u201chi\u201d", "it\u2019s"]
