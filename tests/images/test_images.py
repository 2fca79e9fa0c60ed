"""Images and samplers, in kernel entries and in plans."""

import json
from pathlib import Path

import pytest

import kernward as kw
from kernward.runner.runner import Runner

SOURCE = Path(__file__).with_name("pictures.cl")
FILES = {
    "pictures.cl": SOURCE.read_text(),
    "refs.py": """
        import numpy as np

        def flat(x):
            return x + np.concatenate([x[:, 1:], x[:, -1:]], axis=1)

        def scaled(x):
            return flat(x / 255)

        def deep(x):
            return x + np.concatenate([x[1:], x[-1:]])
    """,
}
Y = '{ name = "y", type = "image2d_t", pixel = "float4", access = "out", shape = [5, 7] }'
X = '{ name = "x", type = "image2d_t", pixel = "float4", access = "in", shape = [5, 7] }'
HOW = '{ type = "sampler_t" }'
BYTES = X.replace('"float4"', '"uchar4", normalized = true')
DEEP = '{ name = "x", type = "image3d_t", pixel = "short", access = "in", shape = [3, 5, 7] }'
NUMBERS = '{ name = "y", type = "int*", access = "out", shape = [3, 5, 7] }'


def entry(*args, name="flat", size="[7, 5]", reference="", more=""):
    return f"""
        [[entry]]
        name = "it"
        {more}
        [entry.kernel]
        source = "pictures.cl"
        name = "{name}"
        global = {size}
        reference = "refs.py:{reference or name}"
        args = [{", ".join(args)}]
    """


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def run(request, run_entries, registry):
    with Runner([request.getfixturevalue(request.param)], registry) as runner:
        yield lambda text: run_entries(text, FILES, runner).values()


@pytest.mark.parametrize(
    "text",
    [
        entry(Y, X, HOW, more='inputs = "all"\nstress = true'),
        entry(Y, BYTES, HOW, reference="scaled"),
        entry(NUMBERS, DEEP, HOW, name="deep", size="[7, 5, 3]"),
    ],
    ids=["floats", "normalized", "3-D"],
)
def test_a_right_kernel_is_verified(run, text):
    assert {(one.outcome, one.verified, one.primary) for one in run(text)} == {("passed", True, None)}


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (entry(Y, X, '{ type = "sampler_t", addressing = "clamp" }'), "mismatch", "axis 1 = 6"),
        (entry(Y, X, HOW, size="[7, 4]"), "unwritten", "axis 0 = 4"),
        (entry('{ same_as = "x", access = "out" }', X, HOW), "arg-alias", "its own stores to an image"),
        (entry(Y, X.replace('"in"', '"inout"'), HOW), "arg-access", "const"),
        (entry(Y, DEEP, HOW), "arg-type", "an image3d_t for an image2d_t"),
        (entry(NUMBERS, X, HOW), "arg-type", "a buffer for an image"),
        (entry(Y, X, X.replace('"x"', '"z"')), "arg-type", "an image for a sampler"),
        (entry(Y, X.replace("float4", "double4"), HOW), "arg-type", "an image cannot hold double"),
    ],
    ids=lambda value: value[:24] if "\n" not in value else "",
)
def test_a_fault_is_found(run, text, code, words):
    (result,) = run(text)
    assert (result.primary.code, words in result.primary.message) == (code, True), result.primary


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        (X.replace('pixel = "float4",', ""), "pixel"),
        (X.replace("float4", "float3"), "1, 2 or 4 channels"),
        (X.replace("shape = [5, 7]", "size = 35"), r"needs shape = \[height, width\]"),
        (X.replace("image2d_t", "float*"), "pixel goes with"),
        ('{ type = "sampler_t", filter = "cubic" }', "cubic"),
        ('{ type = "sampler_t", addressing = "repeat" }', "needs normalized coordinates"),
    ],
)
def test_a_bad_argument_is_an_error_with_its_line(run_entries, argument, complaint):
    with pytest.raises(kw.KernwardError, match=rf"entries.toml:\d+.*{complaint}"):
        run_entries(entry(Y, argument, HOW), FILES)


PLUGIN = f"""
    import numpy as np
    import kernward as kw

    USES = ("y", "out"), ("x", "in")

    class Flat(kw.Operation):
        name = "flat"

        def parse(self, words, dtype):
            return [kw.Problem()]

        def format(self, problem):
            return "flat"

        def tensors(self, problem):
            return [kw.Tensor(name=n, shape=(5, 7, 4), dtype="float", access=a) for n, a in USES]

        def reference(self, problem, inputs):
            x = inputs["x"]
            return {{"y": x + np.concatenate([x[:, 1:], x[:, -1:]], axis=1)}}

    class Textured(kw.Solver):
        name, op, rows = "Textured", "flat", 5

        def plan(self, request):
            declared = [kw.Arg(name=name, type="image2d_t", access=access) for name, access in USES]
            images = [kw.Image(buffer=n, access=a, shape=(self.rows, 7), channels=4) for n, a in USES]
            args = [*declared, kw.Arg(name="how", type="sampler_t")]
            kernel = kw.Kernel(source={str(SOURCE)!r}, name="flat", args=args)
            launch = kw.Launch(kernel=kernel, args=[*images, kw.ImageSampler()], global_size=(7, 5))
            return kw.Plan(steps=[launch])

    class TooTall(Textured):
        name, rows = "TooTall", 6

    @kw.hookimpl
    def kernward_operations():
        return [Flat()]

    @kw.hookimpl
    def kernward_solvers():
        return [Textured(), TooTall()]
"""


def test_a_plan_passes_images_and_can_be_timed(project):
    project.plugin("textures", PLUGIN)
    project.write(
        "regressions/flat.toml", '[[entry]]\nname = "flat"\nop = "flat"\nargs = "flat"\ntimed = true'
    )
    done = project.pytest("--kw-results=results.json")
    by_solver = {name.rstrip("]").rpartition("-")[2]: text for name, text in done.texts.items()}
    assert by_solver["Textured"] == ""
    assert by_solver["TooTall"].startswith("[buffer-size]")
    results = json.loads((project.root / "results.json").read_text())["results"]
    assert [one["solver"] for one in results if one["timing"]] == ["Textured"]
