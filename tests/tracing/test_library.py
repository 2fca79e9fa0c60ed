"""The library builds anywhere, changes nothing, and keeps its record small and honest."""

import os
import resource
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernward.model.devices import Limits
from kernward.model.errors import KernwardError
from kernward.tracing.calls import Tag, read_calls
from kernward.tracing.judge import judge
from kernward.tracing.library import built_library, recording


def test_it_is_built_at_once_by_several_and_loads_from_a_path_with_spaces(
    trace, scenes, tmp_path, monkeypatch
):
    (tmp_path / "a b").mkdir()
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path / "my home: 1"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "a b"))
    with ThreadPoolExecutor(2) as pool:
        (library,) = set(pool.map(lambda _: built_library(), range(2)))
    made = library.stat().st_mtime_ns
    assert list(library.parent.iterdir()) == [library]
    assert trace(scenes, "good").launches == {"scale": 1}
    assert library.stat().st_mtime_ns == made


@pytest.mark.parametrize(
    ("compiler", "message"), [("no-such-cc", "CC names no-such-cc"), ("false", "cannot build the tracing")]
)
def test_a_missing_or_broken_compiler_is_named(monkeypatch, compiler, message):
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(KernwardError, match=message):
        built_library()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_dlsym_answers_as_it_would_untraced(build, tool, tmp_path, monkeypatch, compiler):
    source = tmp_path / "other.c"
    source.write_text("""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        int nice(int step) { return dlsym(RTLD_NEXT, "nice") != (void *)nice; }
        __attribute__((constructor)) static void ask(void) {
            int absent = !dlsym(RTLD_DEFAULT, "clSetKernelArg");
            printf("%d %d %d", nice(0), absent, dlerror() != NULL);
        }
    """)
    env = {**os.environ, "LD_PRELOAD": str(build(source, "-shared", "-fPIC", name="other.so"))}
    monkeypatch.setenv("CC", tool(compiler))
    with recording(env) as record:
        assert subprocess.check_output(["true"], env=record.env) == b"1 1 1"
        assert not list(record.folder.iterdir())


def test_arguments_that_repeat_are_recorded_once_and_a_cut_record_is_read_to_the_cut(scenes):
    with recording(os.environ) as record:
        subprocess.run([scenes, "loop"], env=record.env, check=True)
        (file,) = record.folder.glob("*.calls")
        calls = list(read_calls(file))
        os.truncate(file, 100_001)
        cut = list(read_calls(file))
    tags = [call[0] for call in calls]
    assert (tags.count(Tag.LAUNCH), tags.count(Tag.ARGUMENT)) == (20_000, 20_004)
    assert len(cut) > 500
    assert cut == calls[: len(cut)]


def test_a_record_that_cannot_grow_fails_the_trace_and_not_the_program(scenes, signatures):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5 << 20, 5 << 20))

    with recording(os.environ) as record:
        subprocess.run([scenes, *["loop"] * 3], env=record.env, check=True, preexec_fn=limit)
        (finding,) = judge(record.folder, signatures, Limits(), 0).findings
    assert finding.message.endswith("is incomplete: file too large")
