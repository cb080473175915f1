"""bench/compare: its arithmetic on made-up samples, and its jobs for real. No test looks at speed."""

import json
import sys
from xml.etree import ElementTree

import pytest
from harness import PREFIX, SOURCE, need_root, peer, run

sys.path.append(str(SOURCE / "bench"))
from comparison.heatmap import label_of  # noqa: E402
from comparison.jobs import Failure, Sample  # noqa: E402
from comparison.measure import Measured, interleave  # noqa: E402
from comparison.plan import Case  # noqa: E402
from comparison.report import summarise  # noqa: E402


def row(target, **values):
    samples = {name: [Sample(value) for value in series] for name, series in values.items()}
    return summarise(Measured(Case("latency", 8, target), samples))


def test_ratio_is_to_the_best_peer_and_the_floor_can_excuse_a_miss():
    times = {"weft": [2, 2, 200], "fast": [4, 4, 4], "slow": [8, 8, 1]}
    met = row(0.5, **times)
    assert (met["best"], met["ratio"], met["verdict"]) == ("fast", 0.5, "met")
    assert row(0.4, **times, floor=[1.95] * 3)["verdict"] == "at floor"
    assert row(0.4, **times, floor=[1.85] * 3)["verdict"] == "missed"
    assert row(0.4, weft=[2], floor=[2])["verdict"] == ""


def test_rounds_in_which_the_cores_moved_do_not_count():
    near, far = Sample(1, line=0.09), Sample(3, line=0.33)
    samples = {"weft": [near] * 7, "peer": [far] * 4 + [near] * 3}
    assert summarise(Measured(Case("latency"), samples))["ratio"] == 1


def test_hopeless_and_broken_peers_stop_but_weft_never_does():
    def broken():
        raise Failure("crashed")

    samplers = {"weft": lambda: Sample(99), "good": lambda: Sample(1), "bad": lambda: Sample(9)}
    result = interleave(Case("latency"), samplers | {"broken": broken}, rounds=8)
    assert {name: len(own) for name, own in result.samples.items()} == {"weft": 8, "good": 8, "bad": 3}
    assert result.failures == {"broken": "crashed"}


@pytest.fixture
def compare(tmp_path):
    def run_compare(*arguments, status=0, env=None):
        need_root()
        common = ["--prefix", PREFIX, "--out", tmp_path, "--rounds", 1, "--slice", 1]
        limit = [] if "--limit" in arguments else ["--limit", 100]
        command = [sys.executable, SOURCE / "bench/compare", *common, *limit, *arguments]
        text = run(*command, status=status, timeout=400, env=env).stdout
        assert text.strip() in (tmp_path / "results.md").read_text()
        groups = json.loads((tmp_path / "results.json").read_text())["groups"]
        return {(name, row["case"]): row for name, table in groups.items() for row in table["rows"]}

    return run_compare


def test_a_peer_and_the_floor_reach_the_table_the_json_and_the_plots(compare, tmp_path):
    peer("intel")
    rows = compare("sm", "tcp", "--peers", "Intel", "--cases", "latency/(8|4K)$")
    assert len(rows) == 4
    for result in rows.values():
        assert result["best"] == "intel" and not result["failures"]
        assert "floor" in result["series"]
    for name in "sm-latency", "tcp-bandwidth":
        labels = {element.text for element in ElementTree.parse(tmp_path / f"{name}.svg").iter()}
        assert {"weft", "intel", "floor", "4K"} <= labels


def test_the_sweep_draws_each_ratio_in_its_heat_map(compare, tmp_path):
    peer("intel")
    cases = "^(PingPong/(8|16M)|Ibcast/4K|Unidir_put/8)$"
    rows = compare("mpi1-sm2", "nbc-sm3", "rma-tcp2", "--peers", "intel", "--cases", cases)
    assert len(rows) == 4
    for (group, _), result in rows.items():
        assert result["best"] == "intel" and not result["failures"]
        suite, layout = group.split("-")
        labels = {element.text for element in ElementTree.parse(tmp_path / f"sweep-{suite}.svg").iter()}
        assert {layout, result["operation"], label_of(result["ratio"])} <= labels


def test_the_sweeps_own_cases_deliver_the_right_data(compare):
    rows = compare("own-sm2", "own-sm3", "threads-sm2", "--peers", "none", "--cases", "/(8|256K)$")
    assert len(rows) > 100
    assert not any(result["failures"] for result in rows.values())


def test_each_kind_of_group_runs(compare):
    groups = ["coll2", "merge", "empty2", "spawn", "hier"]
    rows = compare(*groups, "--peers", "none", "--cases", "/8$|barrier|bcast|alltoall|job")
    assert {group for group, _ in rows} == set(groups)
    assert all(
        result["series"]["weft"]["median"] > 0 and not result["failures"] for result in rows.values()
    )
    assert rows["hier", "bcast/1M"]["best"] == "tuned"


@pytest.mark.parametrize(
    ("body", "cause"), [("return 0;", "wrong data"), ("for (;;) pause();", "took over 4 s")]
)
def test_an_mpi_that_gives_wrong_data_or_hangs_is_reported(compare, tmp_path, body, cause):
    fault = tmp_path / "fault.so"
    source = f"#include <unistd.h>\nint MPI_Alltoall() {{ {body} }}"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", fault, input=source)
    arguments = [
        "coll2",
        "--peers",
        "none",
        "--cases",
        "alltoall",
        "--limit",
        4 if "pause" in body else 100,
    ]
    (result,) = compare(*arguments, status=1, env={"LD_PRELOAD": fault}).values()
    assert result["verdict"] == "failed" and cause in result["failures"]["weft"]


@pytest.mark.parametrize(("arguments", "hint"), [(["smm"], "coll8"), (["--cases", "zz"], "no case")])
def test_wrong_name_lists_the_right_ones(arguments, hint):
    assert (
        hint
        in run(
            sys.executable, SOURCE / "bench/compare", "--prefix", PREFIX, *arguments, status=2
        ).stderr
    )
