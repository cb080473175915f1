"""Messages past 4 GiB."""

import pytest
from harness import job, program


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_sizes_are_64_bit(transport):
    env = {"WEFT_TRANSPORT": transport}
    done = job(2, program("jobs/core/messages"), "--gtest_filter=Huge.*", env=env, timeout=240)
    assert "[  PASSED  ] 2 tests" in done.stdout
