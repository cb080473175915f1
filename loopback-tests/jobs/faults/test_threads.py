"""Runs threads_test.cpp over each transport."""

import pytest
from harness import job, program


@pytest.mark.parametrize(("transport", "ranks"), [("self", 1), ("sm", 2), ("sm", 3), ("tcp", 4)])
def test_threads_share_a_rank(transport, ranks):
    env = {"WEFT_TRANSPORT": transport}
    job(ranks, program("jobs/faults/threads_test"), "--threads", env=env, timeout=140)
