"""The command-line and ini options. All are prefixed, so that none clashes with another project's."""

import pytest


def add_options(parser: pytest.Parser) -> None:
    parser.addini(
        "kernward_paths",
        "folders whose *.toml files hold Kernward entries",
        type="args",
        default=["regressions"],
    )
    add = parser.getgroup("kernward", "GPU kernel regressions (Kernward)").addoption
    add(
        "--kw-stage",
        type=str.lower,
        choices=("smoke", "regression", "nightly"),
        help="run this stage and those before it (default: regression; with --kw-check-only, nightly)",
    )
    add(
        "--kw-device",
        action="append",
        metavar="SPEC",
        help="gpu, cpu, all, an index or part of a name; repeatable (default: all GPUs, else the CPU)",
    )
    add("--kw-solver", action="append", metavar="NAME", help="run only this solver's cases; repeatable")
    add("--kw-check-only", action="store_true", help="check contracts, and allocate and launch nothing")
    add(
        "--kw-limits",
        metavar="NAME",
        help="hold launches to a real GPU's limits, such as gfx908's or sm_90's",
    )
    add("--kw-sanitize", action="store_true", help="run the small cases under Oclgrind, to find races")
    add("--kw-require-all", action="store_true", help="fail if a selected case ran on no device")
    add("--kw-each-device", action="store_true", help="run each case on every distinct device and driver")
    add("--kw-nodes", metavar="FILE", help="spread the cases over the hosts that this TOML file lists")
    add("--kw-shard", metavar="K/N", help="run one of N disjoint parts, K from 1")
    add("--kw-reruns", type=int, default=0, metavar="N", help="repeat a failure up to N times")
    add("--kw-baseline", metavar="FILE", help="fail timed cases that are slower than in these results")
    add(
        "--kw-threshold",
        type=float,
        metavar="PERCENT",
        help="for --kw-baseline: the change that counts (default: 5)",
    )
    add("--kw-results", metavar="FILE", help="write the results as JSON, as the run goes")
    add("--kw-html", metavar="FILE", help="write the report as one self-contained page")
