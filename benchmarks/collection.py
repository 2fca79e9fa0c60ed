"""The time and memory that pytest takes to collect 10,000 and 100,000 cases."""

from measuring import project, pytest, small_lines


def main() -> None:
    for count in (10_000, 100_000):
        # One case a line is the dearest way to reach the count: each line is parsed for a single item.
        with project(small_lines(count)) as folder:
            file = folder / "regressions/conv.toml"
            file.write_text(f'{file.read_text()}solvers = "Direct"\n')
            run = pytest(folder, "--collect-only", "-q")
        assert f"conv.toml: {count}" in run.output
        each = 1e6 * run.seconds / count
        print(f"{count} cases: {run.seconds:.1f} s ({each:.0f} us each), {run.peak_bytes / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
