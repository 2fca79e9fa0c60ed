"""Real hosts on a real driver: what is a finding, and what is not."""

import re
import sys
from pathlib import Path

import pytest

from kernward.model.devices import Limits
from kernward.tracing.launches import compare


@pytest.mark.parametrize(
    ("scene", "launches"),
    [
        ("good", {"scale": 1}),
        ("every-kind", {"scale": 5, "mixed": 1, "sampled": 1, "in_place": 1}),
        ("threads", {"scale": 1000, "mixed": 1000}),
        ("loop", {"scale": 20000}),
        ("linked", {"scale": 1}),
        ("in-pieces", {"scale": 1}),
        ("corrected", {"scale": 1}),
        ("searched", {"scale": 1}),
    ],
)
def test_a_right_host_is_fully_checked_and_has_no_finding(trace, scenes, scene, launches):
    report = trace(scenes, scene)
    assert (report.findings, report.notes, report.launches) == ((), (), launches)


@pytest.mark.parametrize(
    ("scene", "headline"),
    [
        ("extra", "[arg-count] scale declares 4 arguments, the launch passes 5"),
        ("extra-and-give-up", "[arg-count] scale declares 4 arguments, the launch passes 5"),
        ("forked", "[arg-count] scale declares 4 arguments, the launch passes 5"),
        ("reloaded-extra", "[arg-count] scale declares 4 arguments, the launch passes 5"),
        ("never-set", "[arg-count] scale, argument 2 (a): it is never set"),
        ("all-at-once", "[arg-count] scale, argument 2 (a): it is never set"),
        ("wild-index", "[arg-count] scale, argument 4294967295: the driver refused 4 bytes"),
        ("narrow", "[arg-type] scale, argument 3 (n): the launch passes 4 bytes for 8"),
        ("wide-typedef", "[arg-type] scale, argument 2 (a): the launch passes 8 bytes for 4"),
        ("linked-wide", "[arg-type] scale, argument 2 (a): the launch passes 8 bytes for 4"),
        ("in-pieces-wide", "[arg-type] scale, argument 2 (a): the launch passes 8 bytes for 4"),
        ("long-struct", "[arg-type] mixed, argument 2 (t): the launch passes 16 bytes for 12"),
        ("int-for-buffer", "[arg-type] scale, argument 1 (x): the launch passes a value for a buffer"),
        ("long-for-buffer", "[arg-type] scale, argument 1 (x): the launch passes a value for a buffer"),
        ("buffer-for-long", "[arg-type] scale, argument 3 (n): the launch passes a buffer for a number"),
        ("buffer-for-local", "[arg-type] mixed, argument 1 (tile): the launch passes a buffer for local"),
        ("ragged", "[geometry] scale: the global size 10 is not a multiple of the local size 4"),
        ("ragged-then-other-work", "[geometry] scale: the global size 4 is not a multiple"),
        ("huge-then-other-work", "[geometry] scale: a group has 1048576 work-items"),
        ("never-built", "[build-failed] the host asked for scale in "),
        ("huge-group", "[geometry] scale: a group has 1048576 work-items"),
        ("not-fours", "[geometry] fours: the kernel requires the local size [4, 1, 1]"),
        ("missing", "[kernel-missing] scal is not in the program"),
        ("unbuilt", "[build-failed] "),
    ],
)
def test_a_wrong_host_is_told_what_is_wrong(trace, scenes, scene, headline, headlines):
    assert headlines(trace(scenes, scene))[0].startswith(headline)


@pytest.mark.parametrize(
    ("scene", "code"),
    [
        ("backed-off", "geometry"),
        ("retried", "geometry"),
        ("fell-back", "build-failed"),
        ("write-only-input", "arg-access"),
    ],
)
def test_what_the_host_made_good_or_may_mean_is_a_warning(trace, scenes, scene, code):
    assert [(one.code, one.warning) for one in trace(scenes, scene).findings] == [(code, True)]


def test_a_failed_build_counts_once_its_program_is_used_even_after_another_build(trace, scenes):
    (finding,) = trace(scenes, "unbuilt-first", "good").findings
    assert (finding.code, finding.warning, "error" in finding.output) == ("build-failed", False, True)


def test_a_null_kernel_is_one_finding_however_many_calls_it_gets(trace, scenes, headlines):
    assert headlines(trace(scenes, "null-kernel"))[1:] == [
        "[command-failed] the host went on with a NULL kernel"
    ]


def test_a_fault_after_a_recovery_still_counts(trace, scenes, headlines):
    assert headlines(trace(scenes, "backed-off", "huge-group"))[0].startswith("[geometry]")


def test_a_buffer_released_before_its_launch_is_a_warning(trace, scenes, lenient, headlines):
    assert headlines(trace(scenes, "released", env=lenient)) == [
        "warning [arg-type] scale, argument 1 (x): its handle has been released, or was made unseen"
    ]


def test_later_versions_of_opencl_allow_more_geometry(trace, scenes, lenient, headlines):
    report = trace(scenes, "ragged-2.0", "left-to-the-driver", env=lenient)
    assert (report.findings, report.launches) == ((), {"scale": 2, "fours": 1})
    assert headlines(trace(scenes, "ragged", env=lenient))[0].startswith("[geometry]")


def test_limits_hold_launches_that_the_driver_accepts(trace, scenes, headlines):
    report = trace(scenes, "every-kind", limits=Limits(work_group=2, local_memory=32))
    assert "[geometry] scale: a group has 4 work-items, the limit is 2" in headlines(report)
    assert "[local-memory] mixed needs 64 bytes of local memory, the limit is 32" in headlines(report)


def test_a_binary_in_the_drivers_own_format_is_said_to_be_unchecked(trace, scenes):
    report = trace(scenes, "reloaded")
    assert not report.findings
    assert report.notes[0].startswith("argument types of scale were left to the driver: its binary")


def test_the_record_survives_exec_and_sigkill(trace, scenes):
    report = trace(scenes, "good", "exec", "loop", "extra", "kill")
    assert report.launches == {"scale": 20002}
    assert [one.code for one in report.findings] == ["arg-count"]
    assert report.notes == ("the last kernel launched was scale",)


def test_a_compiler_that_aborts_leaves_the_source_and_options(trace, scenes):
    (finding,) = trace(scenes, "abort-compiler").findings
    source = Path(re.fullmatch(r"a process died in the build of (.+)", finding.message)[1])
    assert finding.code == "crash"
    assert source.read_text() == "#pragma clang __debug llvm_fatal_error\n"
    assert source.with_name("options.txt").read_text() == "-DTILE=4\n"


def test_a_program_that_launches_nothing_fails(trace, scenes, headlines):
    assert headlines(trace(scenes)) == [
        "[command-failed] the traced program launched no OpenCL kernel, so nothing was checked"
    ]


def test_arguments_are_decoded(trace, scenes):
    seen = []

    def watch(launched, signature):
        seen.append([value.text for value in compare(launched.kernel, signature).values])

    trace(scenes, "every-kind", watcher=watch)
    assert seen[0] == ["buffer 1 (4096 bytes)", "buffer 2 (1024 bytes from 2048, read-only)", "2.5", "5"]
    assert seen[1][1] == seen[2][1] == "NULL"
    assert seen[3][1:] == [
        "64 bytes of local memory",
        "01000000 00000040 03000000 (12 bytes)",
        "(1.0, 2.0, 3.0, 4.0)",
    ]
    assert seen[4][1:] == ["image 3", "sampler 4"]
    assert seen[7][1].startswith("SVM pointer 0x")


def test_a_host_that_fetches_entry_points_with_dlsym(trace, build, headlines):
    assert headlines(trace(build("issue_1012.c", "-DBY_DLSYM"))) == [
        "[arg-count] igemm_wrw declares 19 arguments, the launch passes 21"
    ]


def test_a_loader_that_pyopencl_opens_privately(trace, headlines):
    script = """if True:
        import numpy, pyopencl as cl
        platforms = [one for one in cl.get_platforms() if one.name == "Portable Computing Language"]
        context = cl.Context(platforms[0].get_devices()[:1])
        source = "typedef int count; kernel void k(global int *y, count n) {}"
        kernel = cl.Kernel(cl.Program(context, source).build(), "k")
        y = cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
        kernel.set_args(y, numpy.int64(1))
        cl.enqueue_nd_range_kernel(cl.CommandQueue(context), kernel, (4,), None).wait()
    """
    assert headlines(trace(sys.executable, "-c", script)) == [
        "[arg-type] k, argument 1 (n): the launch passes 8 bytes for 4"
    ]


@pytest.mark.parametrize(
    ("words", "least"), [(["clpeak", "--kernel-latency"], 20_000), (["clblast_test_xdot"], 100)]
)
def test_real_programs_have_no_finding(trace, tool, words, least):
    pocl = {"OCL_ICD_VENDORS": "pocl.icd"}
    report = trace(tool(words[0]), *words[1:], env=pocl)
    assert (report.findings, report.notes) == ((), ())
    assert sum(report.launches.values()) >= least
