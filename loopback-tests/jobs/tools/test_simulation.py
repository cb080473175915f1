"""The simulation's own checks pass, and its counts grow no faster than the logarithm."""

from harness import BUILD, run


def counts(ranks):
    head, *rows = map(
        str.split, run(BUILD / "bench/simulation/simulate", ranks, timeout=200).stdout.splitlines()
    )
    return {
        (row[0], name): int(value)
        for row in rows
        for name, value in zip(head[1:], row[1:], strict=True)
    }


def test_four_times_the_ranks_cost_little_more():
    small, large = counts(1000), counts(4000)
    assert len(large) == 9 * 6
    assert large.pop(("gather", "bytes")) < 4 * 4000, "one rank passes on half of the result"
    # From 8 hosts to 32, the trees over them gain two levels.
    slack = {"KiB": 0, "links": 4, "cards": 4, "rounds": 4, "messages": 6, "bytes": 6 * 24}
    assert {
        key: count for key, count in large.items() if count > 1.4 * small[key] + slack[key[1]]
    } == {}


def test_odd_jobs_run():
    assert [counts(ranks)["halo", "links"] for ranks in (1, 129, 300)] == [1, 6, 6]
