"""The native windows, on every path."""

import re

import pytest
from harness import PLUGINS, job, program

MESSAGES = program("jobs/core/messages")
FAULTS = program("jobs/core/window_faults")


@pytest.mark.parametrize("mapped", [0, 1])
@pytest.mark.parametrize("transport", ["sm", "tcp", "unix"])
def test_windows_need_only_a_transport_of_abi_1_0(transport, mapped):
    """`unix` is the template, built against the headers of ABI 1.0."""
    env = {
        "WEFT_TRANSPORT": transport,
        "WEFT_PLUGIN_PATH": f"{program('abi-1.0')}:{PLUGINS}",
        "WEFT_WINDOW_SHARED_MEMORY": mapped,
    }
    result = job(3, "--oversubscribe", MESSAGES, "--gtest_filter=*Window*", env=env, timeout=200)
    assert "[  PASSED  ] 14 tests" in result.stdout


@pytest.mark.parametrize("flavor", ["created", "allocated"])
@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_death_fails_the_wait_for_a_lock(transport, flavor):
    env = {"WEFT_TRANSPORT": transport}
    assert "rank 1" in job(2, "--keep-going", FAULTS, "death", flavor, env=env, status=None).stdout


@pytest.mark.parametrize("flavor", ["created", "allocated"])
def test_a_window_connects_only_a_tree(flavor):
    result = job(32, "--oversubscribe", FAULTS, "links", flavor)
    links = [int(count) for count in re.findall(r"has (\d+) links", result.stdout)]
    assert len(links) == 32
    assert max(links) <= 2 * 5  # Both ends of an edge may dial.
