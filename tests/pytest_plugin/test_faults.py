"""The corpus of faults in regressions/faults, and the bug behind the project."""

import re
import shutil
import sys
import tomllib

import pytest

PLANTED = """
    from dataclasses import replace
    from kernward import Kernel, Launch, Plan, Pointer, Solver, hookimpl, scalars
    from kernward_solvers.conv.solvers.implicit_gemm import ImplicitGemm

    class TwoTooMany(ImplicitGemm):
        name = "TwoTooMany"

        def plan(self, request):
            first, *rest = (plan := super().plan(request)).steps
            args = (*first.args, *scalars("int", group=1, ho_padded=7))
            return replace(plan, steps=[replace(first, args=args), *rest])

    class ConstOutput(ImplicitGemm):
        name = "ConstOutput"

        def plan(self, request):
            first, *rest = (plan := super().plan(request)).steps
            declared = [replace(arg, access="in") if arg.name == "dw" else arg for arg in first.kernel.args]
            return replace(plan, steps=[replace(first, kernel=replace(first.kernel, args=declared)), *rest])

    class Assembly(Solver):
        name, op, extra = "Assembly", "conv", {}

        def plan(self, request):
            names = "hi wi n k c ho wo stride_h stride_w dilation_h dilation_w pad_h pad_w y x k_split"
            uses = {"x": "in", "dw": "out", "dy": "in"}
            buffers = [Pointer(buffer=name, access=access) for name, access in uses.items()]
            args = [*buffers, *scalars("int", **dict.fromkeys(names.split(), 1), **self.extra)]
            kernel = Kernel(source="wrw.s", name="wrw")
            return Plan(steps=[Launch(kernel=kernel, args=args, global_size=[256], local_size=[256])])

    class Assembly21(Assembly):
        name, extra = "Assembly21", {"group": 1, "ho_padded": 7}

    @hookimpl
    def kernward_solvers():
        return [TwoTooMany(), ConstOutput(), Assembly(), Assembly21()]
"""


@pytest.fixture
def corpus(project, checkout):
    """The corpus without its `expect` lines, and the findings that they allowed each entry."""
    shutil.copytree(checkout / "regressions/faults", project.root / "regressions")
    allowed = {}
    for file in (project.root / "regressions").glob("*.toml"):
        text = file.read_text().replace('\nname = "const-output"', f'\nname = "const-output-{file.stem}"')
        for entry in tomllib.loads(text)["entry"]:
            codes = entry.get("expect", {}).get("finding", [])
            allowed[entry["name"]] = [codes] if isinstance(codes, str) else codes
        file.write_text(re.sub(r"(?m)^expect = .*\n", "", text))
    return allowed


def test_each_fault_is_caught_and_each_twin_passes(project, corpus):
    done = project.pytest()
    assert set(done.outcomes) == set(corpus)
    assert done.outcomes.pop("no-barrier") == "passed"  # PoCL hides it.
    assert done.outcomes.pop("iota") == "skipped"
    for name, outcome in done.outcomes.items():
        assert outcome == ("failed" if corpus[name] else "passed"), name
        assert not corpus[name] or done.texts[name].startswith(tuple(f"[{code}]" for code in corpus[name])), (
            name
        )
    assert "square.cl:" in done.texts["typo"]
    assert "nearest: axpy" in done.texts["no-module"]
    assert "SIGSEGV in the launch of square" in done.texts["null-store"]


def test_the_sanitizer_finds_what_pocl_hides(project, corpus, tool):
    tool("oclgrind")
    done = project.pytest("--kw-sanitize", "-k", "no-barrier or previous or stray-read")
    assert done.outcomes == {"previous": "passed", "no-barrier": "failed", "stray-read": "failed"}
    assert re.match(
        r"\[race\] previous: .* at line \d+: .*tile\[.*\n  regressions/host.cl:\d+", done.texts["no-barrier"]
    )
    assert re.match(r"\[out-of-bounds\] square: invalid read .*x\[i - 1\]", done.texts["stray-read"])


def test_the_sanitizer_is_heard_amid_a_kernels_own_printing(project, tool):
    tool("oclgrind")
    source = r"""
        void chatter() { for (int i = 0; i < 2000; i++) printf("this is line number %d of many\n", i); }
        __kernel void noisy(__global float* y) {
            chatter();
            volatile float stray = y[9];
            y[0] = 1;
            chatter();
        }
    """
    entry = """
        [[entry]]
        name = "noisy"
        [entry.kernel]
        source = "noisy.cl"
        name = "noisy"
        global = [1]
        args = [{ name = "y", type = "float*", access = "out", want = [1] }]
    """
    project.write("regressions/noisy.cl", source)
    project.write("regressions/noisy.toml", entry)
    assert project.pytest("--kw-sanitize").texts["noisy"].startswith("[out-of-bounds] noisy: invalid read")


def test_the_built_in_solvers_are_clean_under_the_sanitizer(project, tool):
    tool("oclgrind")
    entries = """
        [[entry]]
        name = "conv"
        op = "conv"
        cases = ["conv -n 2 -c 6 -H 6 -W 5 -k 10 -y 3 -x 2 -p 1 -u 2 -g 2", "conv -n 64 -c 64 -k 64 -F 1"]

        [[entry]]
        name = "gemm"
        op = "gemm"
        args = "-m 9 -n 7 -k 19"
    """
    project.write("regressions/small.toml", entries)
    done = project.pytest("--kw-sanitize")
    assert done.status == 0
    assert {name: "skipped" if "n64" in name else "passed" for name in done.outcomes} == done.outcomes
    assert "too large for Oclgrind" in done.out


def test_the_bug_behind_the_project_is_caught_before_any_launch(project, checkout):
    project.write("regressions/issue_1012.toml", (checkout / "regressions/issue_1012.toml").read_text())
    shutil.copy(checkout / "regressions/faults/wrw.s", project.root)
    project.plugin("planted", PLANTED)
    done = project.pytest("--kw-solver=TwoTooMany,ConstOutput,Assembly,Assembly21")
    texts = {solver: [] for solver in ("TwoTooMany", "ConstOutput", "Assembly", "Assembly21")}
    for name, text in done.texts.items():
        texts[name.rpartition("-")[2].rstrip("]")].append(text)
    assert [len(own) for own in texts.values()] == [7] * 4
    for text in texts["TwoTooMany"]:
        assert text.startswith("[arg-count] igemm_wrw declares")
        assert re.search(r"ho_padded = \(int\) 7 +<- not declared", text)
    assert all(text.startswith("[arg-access] igemm_wrw, argument") for text in texts["ConstOutput"])
    for text in texts["Assembly21"]:
        assert text.startswith("[arg-count] wrw declares 19 arguments, the launch passes 21")
    assert all("wrw.s is gfx908 code, the device is " in text for text in texts["Assembly"])

    command = re.search(r"reproduce: (.*)", texts["TwoTooMany"][0])[1]
    again = project.run("bash", "-c", f"PATH={sys.prefix}/bin:$PATH; {command}")
    assert again.status == 1
    assert "collected 1 item" in again.out
    assert "[arg-count]" in again.out
