"""Bytes on links, memory and CPU time, from counters."""

import os

import pytest
from harness import need
from jobs.coll.layouts import CYCLIC, FINE, LOPSIDED, PERMUTED, UNEVEN, cases, crossed
from pytest import approx

OPERATIONS = ["bcast", "reduce", "allreduce", "allgather"]


def least(places):
    """The MiB that must cross between so many places."""
    return {name: (places - 1) * (2 if name == "allreduce" else 1) for name in OPERATIONS}


def assert_least(amounts, places):
    assert {name: amounts[name] for name in OPERATIONS} == approx(least(places), rel=0.03)


@pytest.mark.parametrize("layout", [CYCLIC, UNEVEN, LOPSIDED, PERMUTED])
def test_hier_sends_the_least_possible_between_hosts(layout):
    assert_least(crossed(layout), places=3)


def test_tuned_alone_sends_several_times_as_much_on_a_cyclic_layout():
    amounts = crossed(CYCLIC, env={"WEFT_COLL": "tuned"})
    assert all(amounts[name] > 3 * least(3)[name] for name in OPERATIONS), amounts


def test_hier_declines_an_ordered_reduction_only_if_hosts_are_interleaved():
    assert crossed("aaabbc")["ordered_reduce"] < 3.1
    assert crossed("abcabc")["ordered_reduce"] > 3.9


def test_sm_sends_no_messages():
    amounts = crossed("aaaa", "Ranks")
    assert all(amounts[name] < 0.01 for name in ["bcast", "reduce", "allreduce"]), amounts


def bound_in_turn(rank):
    return ["taskset", "-c", rank % 2]


@pytest.fixture
def two_cpus():
    need({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1")


@pytest.mark.usefixtures("two_cpus")
@pytest.mark.parametrize(
    ("topology", "domain", "helps"),
    [
        ("pack:2 pu:1", "smallest", True),
        ("pack:1 numa:2 pu:1", "smallest", True),
        ("pack:1 numa:2 pu:1", "package", False),
        ("pack:2 pu:1", "none", False),
    ],
)
def test_hier_groups_bound_ranks_by_package_or_numa_node(topology, domain, helps):
    env = {"WEFT_COLL": "hier,tuned", "HWLOC_SYNTHETIC": topology, "WEFT_COLL_HIER_DOMAIN": domain}
    amounts = crossed("aaaaaa", "Cpus", env, prefix=bound_in_turn)
    if helps:
        assert_least(amounts, places=2)
    else:
        assert amounts["bcast"] > 2


@pytest.mark.usefixtures("two_cpus")
@pytest.mark.parametrize("layout", ["aaaabbb", "abaabbba"])
def test_three_levels_give_the_serial_answer(layout):
    env = FINE | {"HWLOC_SYNTHETIC": "pack:2 pu:1", "WEFT_LOG": "hier=debug"}
    assert "form 3 levels" in cases(layout, "World/*", env, prefix=bound_in_turn).stderr


@pytest.mark.parametrize(
    ("layout", "plugins"),
    [("aaa", "sm,tuned"), ("aaa", "tuned"), ("aaa", "basic"), ("aab", "hier,tuned")],
)
def test_scratch_memory_does_not_grow_with_the_vector(layout, plugins):
    # Early messages and freed memory that ASan holds back would count too.
    bounds = {"WEFT_UNEXPECTED_LIMIT": "1M", "ASAN_OPTIONS": "quarantine_size_mb=1"}
    cases(layout, "Scratch.*", bounds | {"WEFT_COLL": plugins})


def test_sm_maps_memory_late_and_sleeps_while_it_waits():
    cases("aaaa", "SharedMemory.*")
