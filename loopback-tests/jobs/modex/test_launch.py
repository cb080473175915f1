"""Which modex a process gets, and what it does with a launcher that misbehaves."""

import shlex
import socket

import pytest
from harness import finish, job, run, start
from jobs.modex.launchers import RING, ring_of


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"SLURM_JOB_ID": 5, "SLURM_NTASKS": 4},  # salloc
        {"SLURM_JOB_ID": 5, "SLURM_NTASKS": 4, "SLURM_PROCID": 0},  # a batch script
        {"SLURM_NTASKS": 4, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1},
    ],
)
def test_a_program_on_its_own_is_a_job_of_one(variables):
    ring_of(run(RING, env=variables).stdout, 1)


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"PMI_FD": 77, "PMI_RANK": 1, "PMI_SIZE": 4}, "pass PMI_FD on open"),
        ({"PMI_RANK": 1, "PMI_SIZE": 4}, "weftrun"),
        ({"OMPI_COMM_WORLD_SIZE": 4}, "install libpmix"),
        ({"PMIX_NAMESPACE": "x", "WEFT_MODEX_PMIX_LIBRARY": "libabsent.so"}, "install libpmix"),
        ({"SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 1, "WEFT_MODEX": "^hier"}, "--mpi=pmi2"),
    ],
)
def test_one_of_several_tasks_without_a_modex_is_an_error_with_the_remedy(variables, remedy):
    result = run(RING, env=variables, status=3)
    assert remedy in result.stderr
    assert "PMI_FD" in result.stderr  # The other plugins' reasons are listed too.


def test_independent_tasks_can_be_asked_for():
    result = job(2, RING, env={"WEFT_MODEX": "single", "WEFT_MODEX_SINGLE_ALWAYS": 1})
    assert result.stdout.count("rank 0 of 1") == 2


def test_a_rank_may_run_under_a_script():
    ring_of(job(3, "sh", "-c", '"$0"; exit $?', RING).stdout, 3)


def test_a_child_of_a_rank_is_a_job_of_its_own():
    output = job(2, RING, "run", shlex.quote(str(RING))).stdout
    ring_of(output, 2)
    assert output.count("rank 0 of 1") == 2


@pytest.mark.parametrize("modex", ["pmi", "hier"])
def test_a_child_of_a_rank_cannot_take_its_place(modex):
    result = job(2, RING, "run", f"! {shlex.quote(str(RING))}", env={"WEFT_MODEX": modex})
    ring_of(result.stdout, 2)
    assert result.stderr.count("started by a rank, not by a launcher") == 2


def test_a_rank_can_launch_a_job_shaped_like_its_own():
    output = job(2, RING, "run", shlex.join(["weftrun", "-n", "2", str(RING)])).stdout
    assert (output.count("rank 0 of 2"), output.count("rank 1 of 2")) == (3, 3)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"", "the launcher has gone"),
        (b"cmd=response_to_init rc=-1 msg=too old\n", "refused cmd=init: too old"),
        (b"\xff\xfe junk\n", "where response_to_init was due"),
    ],
)
def test_a_broken_launcher_is_an_error_not_a_hang(reply, message):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        variables = {"PMI_FD": theirs.fileno(), "PMI_RANK": 0, "PMI_SIZE": 2}
        process = start(RING, env=variables, pass_fds=[theirs.fileno()], errors="replace")
        ours.settimeout(60)
        assert ours.recv(1024) == b"cmd=init pmi_version=1 pmi_subversion=1\n"
        ours.sendall(reply)
    assert message in finish(process, status=3).stderr
