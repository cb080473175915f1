"""The C scenarios, on both of Weft's ABIs."""

import pytest
from harness import job, need, program

PORTABLE = ["messages", "datatypes", "collectives", "communicators"]


@pytest.fixture(params=["scenarios", "scenarios_mpich"])
def scenarios(request):
    path = program("jobs/mpi") / request.param
    need(path.exists(), "the package libmpich-dev")
    return path


@pytest.mark.parametrize("suite", [*PORTABLE, "weft_only", "errors", "threads", "dynamic"])
@pytest.mark.parametrize("ranks", [2, 5])
def test_suite_passes(scenarios, suite, ranks, tmp_path):
    assert "passed" in job(ranks, "--oversubscribe", scenarios, suite, env={"HOME": tmp_path}).stdout


def test_suites_pass_over_tcp():
    env = {"WEFT_TRANSPORT": "self,tcp", "WEFT_TRANSPORT_TCP_IF_INCLUDE": "lo"}
    result = job(3, "--oversubscribe", program("jobs/mpi/scenarios"), *PORTABLE, "weft_only", env=env)
    assert "passed" in result.stdout


def test_fatal_handler_prints_rank_function_and_argument(scenarios):
    result = job(2, scenarios, "fatal", status=None)
    assert result.returncode != 0
    (line,) = [line for line in result.stderr.splitlines() if "MPI_Send" in line][:1]
    assert "rank 1" in line
    assert "MPI_ERR_RANK in MPI_Send: dest is 99" in line


def test_abort_gives_the_job_its_code(scenarios):
    assert "MPI_Abort" in job(2, scenarios, "abort", status=42).stderr
