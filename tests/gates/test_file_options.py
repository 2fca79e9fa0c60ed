from kernward.reports.results_file import read_results


def test_a_file_outside_the_project_changes_neither_ids_nor_configuration(project, tmp_path_factory):
    """The file exists by the time that the first run's worker starts, and before the second run does."""
    project.write("pytest.ini", "[pytest]\ntestpaths = regressions\npythonpath = lib")
    project.write("lib/needed.py", "")
    project.write("conftest.py", "import needed\ndef pytest_addoption(parser): parser.addoption('--own')")
    project.write("test_unwanted.py", "def test_a(): assert False")
    project.write("regressions/a.toml", "[[entry]]\nname = 'a'\ncommand = 'true'")
    file = tmp_path_factory.mktemp("elsewhere") / "r.json"
    for words in (["-n1"], ["--kw-baseline", file, "--own=1"]):
        done = project.pytest("--kw-results", file, *words)
        assert (done.status, list(done.outcomes.values())) == (0, ["passed"])
        assert [one.id.partition("::")[0] for one in read_results(file).results] == ["regressions/a.toml"]
    assert read_results(file).comparison.compared == 1
