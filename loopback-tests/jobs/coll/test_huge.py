"""Buffers of several gigabytes."""

import pytest
from jobs.coll.layouts import cases


@pytest.mark.parametrize(
    ("layout", "plugins"), [("aa", "sm"), ("aa", "tuned"), ("aab", "hier,sm,tuned")]
)
def test_counts_and_displacements_past_two_to_the_31(layout, plugins):
    cases(layout, "Huge.*", {"WEFT_COLL": plugins})
