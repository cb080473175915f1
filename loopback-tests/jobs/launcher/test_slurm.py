"""What users set for their own srun, or ask of Slurm, must not change where ranks run."""

import shlex

import pytest
from harness import need_root, program
from jobs.launcher.scenario import lines, on_slurm

RING = shlex.quote(str(program("jobs/launcher/ring")))


@pytest.fixture(autouse=True)
def root():
    need_root()


def test_all_components_of_a_job_are_used():
    result = on_slurm("salloc -Q -N1 -n1 : -N2 -n4 weftrun -n 5 hostname", env={"RIG_NODES": 3})
    hosts = lines(result.stdout)
    assert (len(hosts), set(hosts)) == (5, {"node1", "node2", "node3"})


def test_one_step_has_all_cpus_whatever_is_set_for_srun():
    settings = "SLURM_LABELIO=1 SRUN_CPUS_PER_TASK=2 SLURM_EXACT=1 SLURM_STDINMODE=none"
    show = "sh -c 'echo $SLURM_LABELIO $(scontrol -o show step | grep -o \" CPUs=[0-9]*\")'"
    result = on_slurm(f"salloc -Q -N2 -n8 env {settings} weftrun -N 1 {show}")
    assert result.stdout == "1 CPUs=8\n" * 2


@pytest.mark.parametrize("wish", ["--gpus-per-task=1", "--gpus=4", "--gres=gpu:2"])
def test_each_rank_sees_all_gpus_of_its_host(wish):
    job = f"salloc -Q -N2 --ntasks-per-node=2 -n4 {wish} weftrun printenv CUDA_VISIBLE_DEVICES"
    assert on_slurm(job, env={"RIG_GPUS": 2}).stdout == "0,1\n" * 4


def test_hosts_may_have_different_numbers_of_gpus():
    job = "salloc -Q -N2 -n2 --gpus=3 weftrun printenv CUDA_VISIBLE_DEVICES"
    assert lines(on_slurm(job, env={"RIG_GPUS": 2}).stdout) == ["0", "0,1"]


def test_a_launcher_in_a_step_of_one_task_has_the_whole_job():
    result = on_slurm("salloc -Q -N2 --ntasks-per-node=2 srun -N1 -n1 weftrun hostname")
    assert lines(result.stdout) == ["node1"] * 2 + ["node2"] * 2


@pytest.mark.parametrize("scope", ["", "--full"])
def test_a_signal_from_scancel_reaches_each_rank_and_ends_nothing(scope, tmp_path):
    (tmp_path / "rank").write_text("""
        trap 'echo saved; exit' USR2
        touch ready.$PMI_RANK
        for _ in $(seq 600); do sleep 0.1; done 2>/dev/null
    """)
    (tmp_path / "job").write_text("#!/bin/sh\ntrap : USR2\nweftrun bash rank; echo status $?\n")
    script = f"""
        sbatch -Q --wait -N2 -n2 -o out job &
        for _ in $(seq 600); do [ -e ready.0 -a -e ready.1 ] && break; sleep 0.1; done
        scancel {scope} --signal=USR2 --user=root
        wait; cat out
    """
    assert lines(on_slurm(script, cwd=tmp_path).stdout) == ["saved", "saved", "status 0"]


@pytest.mark.parametrize("mpi", ["none", "pmi2"])
def test_an_abort_under_plain_srun_ends_all_ranks(mpi, tmp_path):
    (tmp_path / "abort.c").write_text("""#include <mpi.h>
        #include <unistd.h>
        int main(void) {
            int rank;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            return rank == 1 ? MPI_Abort(MPI_COMM_WORLD, 3) : (int)sleep(600);
        }""")
    script = "export ASAN_OPTIONS=verify_asan_link_order=0; "  # For a sanitized libweft.
    script += f"weftcc abort.c && srun --mpi={mpi} -N2 -n4 ./a.out"
    result = on_slurm(script, cwd=tmp_path, status=None)
    assert result.returncode != 0
    assert "MPI_Abort" in result.stderr


def test_a_job_that_exports_nothing_finds_a_home():
    script = f"mount -t tmpfs home ~root; srun --export=NONE --mpi=none -N2 -n2 {RING}"
    assert len(lines(on_slurm(script).stdout)) == 2
