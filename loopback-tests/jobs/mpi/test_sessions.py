"""Sessions and the tools interface, before, after and without MPI_Init."""

import pytest
from harness import job, need, program, run

ENV = {"WEFT_TRANSPORT_TCP_IF_INCLUDE": "lo"}


@pytest.fixture(params=["sessions", "sessions_mpich"])
def sessions(request):
    path = program("jobs/mpi") / request.param
    need(path.exists(), "the package libmpich-dev")
    return path


@pytest.mark.parametrize(
    "steps",
    [
        "session",
        "session session",
        "session init finalize",
        "init session finalize",
        "session init finalize session",
    ],
)
def test_sessions_come_in_any_order(sessions, steps):
    result = job(3, "--oversubscribe", sessions, *steps.split())
    assert (result.stdout, result.stderr) == ("passed\n" * 3, "")


def test_a_session_needs_no_launcher(sessions):
    assert run(sessions, "session").stdout == "passed\n"


def test_a_setting_that_is_written_before_init_takes_effect(sessions):
    result = job(2, sessions, "settings", "init", "settings", "counters", "finalize", env=ENV)
    assert "rank 1: self sent" in result.stderr
