"""Spawn under other projects' launchers, on two emulated hosts."""

import re

import pytest
from harness import program, run
from jobs.modex.launchers import HYDRAS, OPEN_MPIS, in_slurm, mpiexec

FAMILY = program("jobs/spawn/family")
THREE_JOBS = program("jobs/spawn/three_jobs")

each_launcher = pytest.mark.parametrize("name", HYDRAS + OPEN_MPIS)


@each_launcher
def test_three_jobs_agree_however_they_met(name):
    output = run(*mpiexec(name), "-n", 1, THREE_JOBS, "node2", "node2").stdout
    routes = {a + b: transport for a, b, transport in re.findall(r"(\w) to (\w): (\w+)", output)}
    assert routes == {"ab": "tcp", "ba": "tcp", "ac": "tcp", "ca": "tcp", "bc": "sm", "cb": "sm"}


@each_launcher
def test_two_programs_with_arguments_and_a_directory(name, tmp_path):
    output = run(
        *mpiexec(name, 3), "-n", 2, FAMILY, "two-programs", tmp_path, "", "", "a b", "x=y"
    ).stdout
    assert (
        len(re.findall(r"child [01] of 3, program 0, .*: \[a b\] \[x=y\]$", output, re.MULTILINE)) == 2
    )
    assert re.search(rf"child 2 of 3, program 1, on \w+, in {tmp_path},", output)


@each_launcher
def test_a_missing_program_is_an_error_and_the_job_goes_on(name):
    output = run(*mpiexec(name), "-n", 2, FAMILY, "refused-then-served", 1, "", "", "absent").stdout
    assert output.count("absent is not found") == 2


@pytest.mark.parametrize("mpi", ["pmi2", "pmix", "none"])
def test_srun_cannot_spawn_and_the_error_names_a_launcher_that_can(mpi, tmp_path):
    words = ["srun", f"--mpi={mpi}", "-N2", "-n2", FAMILY, "refused", 1, "", "", FAMILY, "echo"]
    output = in_slurm(*words, env={"HOME": tmp_path}).stdout
    assert len(re.findall(r"cannot spawn.*weftrun", output)) == 2
