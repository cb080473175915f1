"""The threaded scenarios, on their own so that CI can run them under ThreadSanitizer."""

import pytest
from harness import job, program


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_threads_share_the_library(transport):
    env = {"WEFT_TRANSPORT": f"self,{transport}", "WEFT_TRANSPORT_TCP_IF_INCLUDE": "lo"}
    assert "passed" in job(2, program("jobs/mpi/scenarios"), "threads", env=env, timeout=200).stdout
