"""Every algorithm of every plugin gives the serial answer."""

import pytest
from jobs.coll.layouts import CYCLIC, FINE, LOPSIDED, PERMUTED, UNEVEN, cases, tuned

NINE = "a" * 9

FORCED = {
    "bcast": ["binomial", "binary", "chain", "scatter_allgather"],
    "reduce": ["binomial", "binary", "chain", "scatter_gather"],
    "allreduce": ["recursive_doubling", "rabenseifner", "ring", "reduce_bcast"],
    "allgather": ["bruck", "ring", "pairwise"],
    "alltoall": ["bruck", "ring", "pairwise"],
    "reduce_scatter": ["recursive_halving", "pairwise", "reduce_scatterv"],
}


def test_basic_alone_serves_every_operation():
    cases(NINE, "EverySize/*", FINE | {"WEFT_COLL": "basic"})


@pytest.mark.parametrize(
    ("operation", "algorithm"), [(name, each) for name in FORCED for each in FORCED[name]]
)
def test_forced_algorithm_on_one_to_nine_ranks(operation, algorithm):
    case = operation.title().replace("_", "")
    cases(NINE, f"EverySize/Answer.{case}/*", FINE | tuned(**{operation: algorithm}))


def test_no_algorithm_is_missing_from_these_tests():
    for operation, algorithms in FORCED.items():
        refusal = cases("a", "World/*", tuned(**{operation: "none"}), status=1).stderr
        assert f"one of: {', '.join(['auto', *algorithms])}\n" in refusal


@pytest.mark.parametrize(
    "settings",
    [
        {"WEFT_COLL_SM_SLICE_RANKS": 2, "WEFT_COLL_SM_SLICE_BYTES": 0, "WEFT_COLL_SM_SMALL": 0},
        {"WEFT_COLL_SM_SLICE_RANKS": 2, "WEFT_COLL_SM_CHAIN_BYTES": 0, "WEFT_COLL_SM_SMALL": 0},
        {"WEFT_COLL_SM_SLICE_RANKS": 100},
        {"WEFT_COLL_SM_TREE_RANKS": 2},
        {"WEFT_COLL_SM_TEAMS": 0},
    ],
    ids=["sliced", "chained", "whole", "tree", "refused"],
)
def test_shared_memory_on_one_to_nine_ranks(settings):
    cases(NINE, "EverySize/*", FINE | settings)


def test_trees_serve_a_large_team():
    cases("a" * 19, "World/*", {"WEFT_COLL_SM_TREE_RANKS": 2})


def test_gather_and_scatter_by_a_tree():
    cases(
        NINE,
        "EverySize/Answer.Gather/*:EverySize/Answer.Scatter/*",
        tuned(bruck_ranks=2, min_share="1G"),
    )


@pytest.mark.parametrize("layout", ["aa", "aaaaa", "abc", "abaab"])
def test_default_settings_with_short_and_long_vectors(layout):
    cases(layout, "World/*:Long/*:Overlap.*:Huge.Element*")


@pytest.mark.parametrize("layout", [UNEVEN, LOPSIDED, CYCLIC, PERMUTED])
def test_hierarchy_on_awkward_layouts(layout):
    served = ["Barrier", "Bcast", "Reduce", "Allreduce", "Allgather"]
    cases(layout, ":".join(f"World/Answer.{case}/*" for case in served), FINE)


@pytest.mark.parametrize("layout", ["aaa", "aaaaaa", "ababbab"])
def test_intercommunicators(layout):
    cases(layout, "Inter/*", FINE)


def test_bad_argument_fails_on_the_caller_before_anything_is_sent():
    cases("aa", "BadArgument.*", {"WEFT_COLL": "basic"})
