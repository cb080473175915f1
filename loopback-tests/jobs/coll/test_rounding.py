"""Floating-point results are the same on all ranks and in every run, and on request in every setup."""

import re

import pytest
from jobs.coll.layouts import FINE, cases, tuned

REPRODUCIBLE = {"WEFT_COLL_REPRODUCIBLE": 1}


def digests(layout, suite, env=None):
    found = re.findall(r"digest (\w+)", cases(layout, f"{suite}.*", env).stdout)
    assert found
    return found


@pytest.mark.parametrize(
    ("layout", "env"),
    [
        ("aaaaaa", {}),
        ("aaaaaa", {"WEFT_COLL": "basic"}),
        ("aaaaaa", tuned(allreduce="recursive_doubling")),
        ("aaaaaa", tuned(allreduce="rabenseifner")),
        ("aaaaaa", tuned(allreduce="ring")),
        ("abcabc", {}),
    ],
)
def test_all_ranks_and_a_repeated_run_get_the_same_bits(layout, env):
    assert digests(layout, "Rounding", env) == digests(layout, "Rounding", env)


@pytest.mark.parametrize(
    "layouts", [["aaaaaaa", "aabbccd", "aaabbbb", "abcabca"], ["aaaaaaaa", "aaaabbbb", "abababab"]]
)
def test_reproducible_results_do_not_depend_on_placement_transport_or_segment(layouts):
    one_host = layouts[0]
    setups = [(layout, FINE) for layout in layouts] + [
        (one_host, {"WEFT_COLL": "basic"}),
        (one_host, tuned() | {"WEFT_COLL_TUNED_SEGMENT": 4000}),
        (one_host, tuned(allreduce="ring", reduce="scatter_gather", reduce_scatter="pairwise")),
        (layouts[1], {"WEFT_TRANSPORT": "tcp"}),
    ]
    expected = digests(one_host, "Reproducible", REPRODUCIBLE)
    for layout, env in setups:
        assert digests(layout, "Reproducible", env | REPRODUCIBLE) == expected, (layout, env)


def test_placement_changes_the_rounding_unless_asked_not_to():
    assert "EveryReductionIsThatOfOneTree failed" in cases("abab", "Reproducible.*", status=1).stderr
