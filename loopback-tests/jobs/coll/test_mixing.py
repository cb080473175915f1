"""An operation built from others is right whichever plugins serve those."""

import re
from itertools import permutations

import pytest
from jobs.coll.layouts import FINE, cases, crossed, tuned

# Those that nest calls, or are nested.
COMPOSITE = ":".join(
    f"World/Answer.{case}/*"
    for case in ["Barrier", "Bcast", "Reduce", "Allreduce", "ReduceScatter", "Allgather"]
)
NESTING = tuned(allreduce="reduce_bcast", reduce_scatter="reduce_scatterv")

# `basic` is in all of them, since it alone has some operations.
ORDERS = [
    order
    for count in range(1, 5)
    for order in permutations(["sm", "hier", "tuned", "basic"], count)
    if "basic" in order
]


def ranked(order):
    """Settings that select these plugins, the first with the highest priority."""
    priorities = {f"WEFT_COLL_{name.upper()}_PRIORITY": 90 - i for i, name in enumerate(order)}
    return priorities | {"WEFT_COLL": ",".join(order)}


@pytest.mark.parametrize("order", ORDERS, ids=">".join)
def test_every_subset_in_every_order(order):
    cases("aaba", COMPOSITE, NESTING | ranked(order))


def test_tuned_reduce_scatter_nests_the_reduce_of_hier_raised_above_it():
    env = FINE | NESTING | ranked(["hier", "tuned"]) | {"WEFT_REPORT": 1}
    report = cases("aabb", "World/Answer.ReduceScatter/*:Rounding.*", env).stderr
    assert server(report, "reduce") == "hier"
    assert server(report, "reduce_scatter") == "tuned"


def server(report, operation):
    return re.search(rf"\b{operation}\b[^:\n]*: +(\w+)", report)[1]


@pytest.mark.parametrize("name", ["sm", "hier", "tuned"])
def test_plugin_present_on_only_one_host(name):
    layout = "aabbb"

    def prefix(rank):
        return [f"WEFT_COLL=^{name}"] if layout[rank] == "b" else []

    cases(layout, COMPOSITE, FINE, prefix)


def test_ranks_with_different_priorities_and_parameters_agree():
    def prefix(rank):
        return [
            f"WEFT_COLL_TUNED_PRIORITY={40 + 15 * rank}",
            f"WEFT_COLL_TUNED_SEGMENT={1000 + 100 * rank}",
            f"WEFT_COLL_TUNED_ALLREDUCE={['ring', 'rabenseifner'][rank % 2]}",
            f"WEFT_COLL_HIER_SEGMENT={2000 - 100 * rank}",
            f"WEFT_COLL_SM_BUFFER={640 * (rank + 1)}",
        ]

    cases("abab", COMPOSITE, prefix=prefix)


def test_report_names_each_choice_once_and_why_others_were_passed_over():
    report = cases("aabb", f"{COMPOSITE}:Rounding.*", {"WEFT_REPORT": 1}).stderr
    for line in [
        "modex: pmi",
        "transport to rank 1: sm",
        "transport to ranks 2-3: tcp",
        " allreduce: hier, then tuned, then basic",
        " alltoall: tuned, then basic",
        " gatherv: basic",
    ]:
        assert report.count(line) == 1, report
    assert re.search("sm.*the ranks are on several hosts", report), report
    assert re.search("inter.*not an intercommunicator", report), report


@pytest.mark.parametrize("limit", [1000, 100_000], ids=["no segment", "no bulk buffers"])
def test_next_plugin_takes_over_when_sm_gets_no_memory(limit):
    def prefix(rank):
        return ["env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={limit}"]

    amounts = crossed("aaab", "Ranks", {"WEFT_TRANSPORT": "tcp"}, prefix=prefix)
    assert amounts["bcast"] > 2.9
    cases("aaab", COMPOSITE, {"WEFT_TRANSPORT": "tcp"}, prefix)
