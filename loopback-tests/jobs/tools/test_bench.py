"""weft-bench runs and reports what it should. No test here looks at how fast anything is."""

import json

import pytest
from harness import PREFIX, SOURCE, job, run


def bench(tmp_path, ranks, pattern, transport="sm"):
    out = tmp_path / "out.json"
    flags = [f"--benchmark_filter={pattern}", "--benchmark_repetitions=1", f"--benchmark_out={out}"]
    text = job(ranks, "weft-bench", *flags, env={"WEFT_TRANSPORT": transport}, timeout=240).stdout
    runs = json.loads(out.read_text())["benchmarks"]
    return text, {entry["name"].split("/iterations")[0]: entry for entry in runs}


@pytest.mark.parametrize(
    ("transport", "floors"), [("sm", ["cache line", "memcpy"]), ("tcp", ["bare socket"] * 2)]
)
def test_latency_stands_beside_the_floor_of_its_transport(tmp_path, transport, floors):
    text, runs = bench(tmp_path, 2, "^(mpi/)?(latency|stream)/(8|1M)/", transport)
    assert f"talk over {transport}" in text
    assert [runs[name]["label"] for name in ("latency/8", "latency/1M")] == [
        f"us {name}" for name in floors
    ]
    assert list(runs) == ["latency/8", "latency/1M", "stream/8", "mpi/latency/8", "mpi/stream/8"]
    for name, entry in runs.items():
        assert entry["ratio"] == pytest.approx(entry["value"] / entry["reference"])
        (row,) = (line.split() for line in text.splitlines() if line.startswith(name + " "))
        assert (row[1], row[-1]) == (f"{entry['value']:.3f}", f"{entry['ratio']:.2f}")


def test_collectives_and_matching_run_with_a_third_rank(tmp_path):
    _, runs = bench(tmp_path, 3, "barrier|alltoall|(allreduce|bcast)/32K|match/posted")
    assert len(runs) == 5 and all(entry["value"] > 0 for entry in runs.values())


def test_shared_memory_is_counted_only_where_it_is_used(tmp_path):
    assert 0 < bench(tmp_path, 4, "shared-memory")[1]["shared-memory"]["value"] <= 4
    over_tcp = bench(tmp_path, 4, "shared-memory", "tcp")[1]["shared-memory"]["value"]
    assert over_tcp < bench(tmp_path, 4, "shared-memory")[1]["shared-memory"]["value"]


def test_background_cases_are_shares(tmp_path):
    _, runs = bench(tmp_path, 2, "computing|overlap")
    assert list(runs) == ["computing", "overlap/send/16M", "overlap/allreduce/16M"]
    assert all(entry["value"] <= 100 for entry in runs.values())


def test_interleave_gives_each_side_its_own_settings():
    command = [SOURCE / "bench/interleave", "--rounds=2", "--cases=^latency/8/", PREFIX]
    header, row = run(*command, f"{PREFIX},WEFT_TRANSPORT=tcp", timeout=240).stdout.splitlines()
    assert (header.split()[3], row.split()[0]) == ("ratio", "latency/8")
    assert "nonesuch" in run(*command, f"{PREFIX},WEFT_TRANSPORT=nonesuch", status=1).stderr


def test_wrong_use_says_what_to_do():
    assert "weftrun -n 2" in run("weft-bench", status=2).stderr
    assert "--fast" in run("weft-bench", "--fast", status=2).stderr
    assert "nothing" in job(2, "weft-bench", "--benchmark_filter=nothing", status=2).stderr
