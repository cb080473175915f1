"""Ranks that disagree about a collective's sizes get an error: never silence, and never a hang."""

import re

import pytest
from harness import ISOLATED, job, need_root, program, run

MISMATCH = program("jobs/coll/mismatch")
PUPPET = program("jobs/faults/puppet")


def assert_all_found(result, cases=280):
    assert result.stdout == f"{cases} cases\n"


@pytest.mark.parametrize(("plugin", "ranks"), [("sm", 2), ("sm", 3), ("tuned", 5), ("basic", 3)])
def test_every_operation_on_one_host(plugin, ranks):
    assert_all_found(job(ranks, MISMATCH, env={"WEFT_COLL": plugin}, timeout=200))


def test_ranks_on_both_sides_of_shared_memory_that_has_no_buffers():
    assert_all_found(job(3, "prlimit", "--fsize=1000000", MISMATCH, timeout=200))


def test_every_operation_in_levels():
    need_root()
    two_hosts = ["sh", "-c", 'WEFT_HOST_ID=host$((PMI_RANK / 2)) exec "$@"', "sh"]
    assert_all_found(run(*ISOLATED, "weftrun", "-n", 4, *two_hosts, MISMATCH, timeout=200))


def test_every_operation_between_two_groups():
    assert_all_found(job(4, MISMATCH, "inter", timeout=200), cases=240)


@pytest.mark.parametrize("plugin", ["sm", "tuned"])
@pytest.mark.parametrize(("sent", "expected"), [(400, 40), (40, 400), (400_000, 40), (40, 400_000)])
def test_a_blocking_bcast_names_the_other_rank_and_its_size(plugin, sent, expected):
    steps = [f"0 try bcast 0 {sent}", f"1 try bcast 0 {expected}"]
    said = job(2, PUPPET, *steps, env={"WEFT_COLL": plugin}).stdout
    # A message is one segment at most.
    seen = [min(size, 128 << 10) if plugin == "tuned" else size for size in (sent, expected)]
    assert re.search(rf"1 failed in bcast with 8: .*rank 0 .*\b{seen[0]} bytes.* {seen[1]}\b", said), (
        said
    )


def test_a_rank_that_is_only_late_is_no_disagreement():
    steps = ["* barrier", "2 sleep 1600", "* allreduce 50000", "* bcast 2 8"]
    assert job(3, PUPPET, *steps, env={"WEFT_COLL": "tuned"}).stdout == ""
