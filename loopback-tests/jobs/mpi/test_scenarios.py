"""The C scenarios, on both of Weft's ABIs."""

import re
from pathlib import Path

import pytest
from harness import HOSTS, job, need, need_root, program, run

PORTABLE = ["messages", "datatypes", "collectives", "communicators", "windows", "files"]
ON_WEFT = ["weft_only", "windows_on_weft", "files_on_weft", "partitioned"]
PROGRESS = re.findall(r"SCENARIO\(progress, (\w+)", Path(__file__).with_name("progress.c").read_text())


@pytest.fixture(params=["scenarios", "scenarios_mpich"])
def scenarios(request):
    path = program("jobs/mpi") / request.param
    need(path.exists(), "the package libmpich-dev")
    return path


@pytest.mark.parametrize("suite", [*PORTABLE, *ON_WEFT, "errors", "threads", "dynamic"])
@pytest.mark.parametrize("ranks", [2, 5])
def test_suite_passes(scenarios, suite, ranks, tmp_path):
    assert "passed" in job(ranks, "--oversubscribe", scenarios, suite, env={"HOME": tmp_path}).stdout


def test_thousands_of_objects_cost_little():
    assert (
        "passed" in job(5, "--oversubscribe", program("jobs/mpi/scenarios"), "many", timeout=200).stdout
    )


def test_all_talk_to_all_through_small_rings():
    env = {"WEFT_TRANSPORT_SM_LARGE_RINGS": 1}
    assert "passed" in job(48, program("jobs/mpi/scenarios"), "crowd", env=env, timeout=200).stdout


def test_suites_pass_over_tcp(tmp_path):
    env = {"WEFT_TRANSPORT": "self,tcp", "WEFT_TRANSPORT_TCP_IF_INCLUDE": "lo"}
    env |= {"WEFT_WINDOW_SHARED_MEMORY": 0, "HOME": tmp_path}
    result = job(3, "--oversubscribe", program("jobs/mpi/scenarios"), *PORTABLE, *ON_WEFT, env=env)
    assert "passed" in result.stdout


@pytest.mark.parametrize(
    "name", [*PROGRESS, "a_target_need_not_call", "a_collective_write_ends_while_all_compute"]
)
@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_messages_move_while_a_rank_computes(transport, name, tmp_path):
    """Each has a job of its own, so that it starts with no connection."""
    env = {
        "WEFT_TRANSPORT": f"self,{transport}",
        "WEFT_TRANSPORT_TCP_IF_INCLUDE": "lo",
        "HOME": tmp_path,
    }
    assert job(2, program("jobs/mpi/scenarios"), name, env=env).stdout == f"passed {name}\n"


def test_windows_and_files_span_hosts(tmp_path):
    need_root()
    hosts = '"$0" -n 4 --oversubscribe --host "$RIG_HOSTS" --map-by node "$@"'
    command = [
        "sh",
        "-c",
        f'WEFT_LAUNCH_AGENT="$RIG_RSH" {hosts}',
        "weftrun",
        program("jobs/mpi/scenarios"),
    ]
    suites = ["windows", "windows_on_weft", "files", "files_on_weft"]
    assert "passed" in run(*HOSTS, *command, *suites, env={"HOME": tmp_path}, timeout=200).stdout


def test_steps_need_no_progress_thread(scenarios):
    assert "passed" in job(2, scenarios, "steps", env={"WEFT_PROGRESS_THREAD": 0}).stdout


def test_fatal_handler_prints_rank_function_and_argument(scenarios):
    result = job(2, scenarios, "fatal", status=None)
    assert result.returncode != 0
    (line,) = [line for line in result.stderr.splitlines() if "MPI_Send" in line][:1]
    assert "rank 1" in line
    assert "MPI_ERR_RANK in MPI_Send: dest is 99" in line


def test_abort_gives_the_job_its_code(scenarios):
    assert "MPI_Abort" in job(2, scenarios, "abort", status=42).stderr
