import pytest

from kernward import KernwardError, Settings
from kernward.suite.settings import case_settings, is_setting, parse_settings, switched_off


@pytest.mark.parametrize(
    ("name", "value", "fields"),
    [
        ("MIOPEN_FIND_MODE", "NORMAL", {"find_mode": "normal"}),
        ("MIOPEN_FIND_MODE", "2", {"find_mode": "fast"}),
        ("MIOPEN_FIND_MODE", "5", {"find_mode": "hybrid"}),
        ("KERNWARD_FIND_MODE", "fast_hybrid", {"find_mode": "hybrid"}),
        ("MIOPEN_FIND_ENFORCE", "4", {"find_enforce": "search_db_update"}),
        ("MIOPEN_DEBUG_IMPLICIT_GEMM_FIND_ALL_SOLUTIONS", "Enabled", {"find_all_solutions": True}),
        ("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "ConvAsm; 55", {"only_solvers": ("ConvAsm", "55")}),
        ("MIOPEN_DEBUG_CONV_FFT", "off", {"disabled_families": {("conv", "fft")}}),
        ("KERNWARD_CONV_WINOGRAD", "1", {}),
        ("MIOPEN_LOG_LEVEL", " 7 ", {"log_level": 7}),
        ("MIOPEN_ENABLE_LOGGING", "yes", {"log_launches": True}),
        ("MIOPEN_ENABLE_LOGGING_CMD", "1", {"log_command": True}),
        ("KERNWARD_ENABLE_LOGGING_ELAPSED_TIME", "true", {"log_elapsed": True}),
        ("KERNWARD_ENABLE_LOGGING_MPMT", "on", {"log_process": True}),
        ("KERNWARD_SEED", "12", {"seed": 12}),
        ("KERNWARD_VERIFY_ON", "Host", {"verify_on": "host"}),
        ("KERNWARD_BUILD_TIMEOUT", "1.5", {"build_timeout": 1.5}),
        ("KERNWARD_SEED", "", {}),
    ],
)
def test_a_setting_is_parsed_and_travels_as_data(registry, name, value, fields):
    assert parse_settings({name: value}, registry) == Settings(**fields)
    assert is_setting(name)


@pytest.mark.parametrize("name", ["KERNWARD_HOME", "KERNWARD_PLUGINS", "MIOPEN_DEBUG_CONV_SCGEMM", "PATH"])
def test_other_variables_belong_to_the_process(registry, name):
    assert parse_settings({name: "x"}, registry) == Settings()
    assert not is_setting(name)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("KERNWARD_FIND_MOD", "1", "did you mean 'KERNWARD_FIND_MODE'"),
        ("KERNWARD_CONV_DIRCT", "0", "did you mean 'KERNWARD_CONV_DIRECT'"),
        ("kernward_seed", "1", "did you mean 'KERNWARD_SEED'"),
        ("MIOPEN_FIND_MODE", "nromal", "MIOPEN_FIND_MODE: .*did you mean 'normal'"),
        ("KERNWARD_LOG_LEVEL", "8", "from 0 to 7"),
        ("KERNWARD_SEED", "-1", "whole number"),
        ("KERNWARD_BUILD_TIMEOUT", "nan", "seconds"),
        ("MIOPEN_DEBUG_CONV_GEMM", "maybe", "write 1 or 0"),
    ],
)
def test_a_bad_name_or_value_is_an_error(registry, name, value, message):
    with pytest.raises(KernwardError, match=message):
        parse_settings({name: value}, registry)


def test_the_entry_wins_over_the_shell_in_either_spelling(registry):
    shell = {"KERNWARD_FIND_MODE": "fast", "MIOPEN_LOG_LEVEL": "3", "KERNWARD_CONV_DIRECT": "0"}
    shell |= {"KERNWARD_SEED": "4", "KERNWARD_FIND_ONLY_SOLVER": "Stale"}
    entry = {"MIOPEN_FIND_MODE": "1", "KERNWARD_LOG_LEVEL": "5", "MIOPEN_DEBUG_CONV_DIRECT": "1"}
    entry |= {"MIOPEN_DEBUG_FIND_ONLY_SOLVER": ""}
    assert case_settings(shell, entry, registry) == Settings(find_mode="normal", log_level=5, seed=4)


@pytest.mark.parametrize("order", [list, reversed])
def test_in_one_environment_kernwards_name_wins(registry, order):
    env = dict(order([("KERNWARD_FIND_MODE", "fast"), ("MIOPEN_FIND_MODE", "normal")]))
    assert parse_settings(env, registry).find_mode == "fast"


def test_the_pin_and_a_family_switch_say_why_they_exclude_a_solver(registry):
    def why(**env):
        return switched_off(parse_settings(env, registry), registry.solver("Direct"))

    assert why(KERNWARD_FIND_ONLY_SOLVER="other;DIRECT", KERNWARD_CONV_GEMM="0") is None
    assert "allows only Other" in why(MIOPEN_DEBUG_FIND_ONLY_SOLVER="Other")
    assert "MIOPEN_DEBUG_CONV_DIRECT switches the direct family off" in why(MIOPEN_DEBUG_CONV_DIRECT="0")
