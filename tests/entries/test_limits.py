import pytest

from kernward import KernwardError, Limits
from kernward.suite.limits import named_limits


@pytest.mark.parametrize("name", ["gfx908", "GFX90A", "gfx942", "gfx1030"])
def test_amd_gpus_have_64_kib(name):
    assert named_limits(name) == Limits(
        work_group=1024, local_memory=65536, work_items=(1024,) * 3, opencl_work_group=256
    )


def test_sm_90_has_the_limits_of_opencl():
    limits = named_limits("sm_90")
    assert (limits.local_memory, limits.groups[1:], limits.work_items[2]) == (49152, (65535, 65535), 64)


def test_an_entry_finds_a_users_file_beside_itself(load, tmp_path):
    (tmp_path / "mine.toml").write_text('work_group = 256\nlocal_memory = "32 KiB"')
    [entry] = load('[[entry]]\nname = "a"\ncommand = "x"\nlimits = "mine.toml"')
    assert entry.limits == Limits(work_group=256, local_memory=32768)


def test_a_misspelt_gpu_gets_a_suggestion():
    with pytest.raises(KernwardError, match="did you mean 'sm_90'"):
        named_limits("sm90")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nworkgroup = 1", "mine.toml:2: .*did you mean 'work_group'"),
        ("groups = [1, 2]", "three numbers"),
        ("", "sets no limit"),
        ("version = 2\nwork_group = 1", "version 2"),
    ],
)
def test_a_bad_file_is_an_error(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(KernwardError, match=message):
        named_limits(str(tmp_path / "mine.toml"))
