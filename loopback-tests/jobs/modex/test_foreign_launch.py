"""One binary under real Slurm, the three Hydras and Open MPI's mpirun, on two emulated hosts."""

import re
import shlex

import pytest
from harness import ISOLATED, PLUGINS, need, need_program, need_root, run
from jobs.modex.launchers import HYDRAS, OPEN_MPIS, RING, check_ring_by_host, in_slurm, mpiexec, ring_of

SRUN = {"pmi2": "pmi", "pmix": "pmix", "none": "hier"}
BLOCKS = ["-N2", "-n4", "--ntasks-per-node=2"]


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    need((PLUGINS / "weft_modex_pmix.so").exists(), "the pmix plugin, from the package libpmix-dev")
    monkeypatch.setenv("HOME", str(tmp_path))
    yield
    assert not list(tmp_path.glob(".weft*"))


def modex_of(result):
    return re.search(r"modex\W+(\w+)", result.stderr)[1]


@pytest.mark.parametrize("mpi", SRUN)
@pytest.mark.parametrize("layout", [BLOCKS, ["-N2", "-n5", "--distribution=cyclic"]])
def test_srun_needs_no_settings(mpi, layout):
    result = in_slurm("srun", f"--mpi={mpi}", *layout, RING, env={"WEFT_REPORT": 1})
    check_ring_by_host(result.stdout, int(layout[1][2:]))
    assert modex_of(result) == SRUN[mpi]


@pytest.mark.parametrize("name", HYDRAS + OPEN_MPIS)
def test_mpiexec_needs_no_settings_and_numbers_the_programs(name):
    result = run(*mpiexec(name), "-n", 3, RING, ":", "-n", 1, RING, env={"WEFT_REPORT": 1})
    assert [program for _, program, _ in check_ring_by_host(result.stdout, 4)] == [0, 0, 0, 1]


@pytest.mark.parametrize("name", HYDRAS)
def test_hydra_goes_round_its_hosts_again(name):
    check_ring_by_host(run(*mpiexec(name), "-n", 7, RING).stdout, 7)


@pytest.mark.parametrize("name", ["hydra4", "hydra5"])
def test_hydra_with_a_port_in_place_of_an_fd(name):
    check_ring_by_host(run(*mpiexec(name), "-pmi-port", "-n", 4, RING).stdout, 4)


@pytest.mark.parametrize("name", HYDRAS + OPEN_MPIS)
def test_abort_ends_the_job(name):
    result = run(*mpiexec(name), "-n", 4, RING, "abort", 2, status=None)
    assert result.returncode != 0
    assert "giving up" in result.stderr


def test_the_message_of_an_abort_survives_its_race_with_hydras_end():
    need_root()
    need_program("mpiexec.mpich")
    loop = 'for _ in $(seq 20); do mpiexec.mpich -hosts 127.0.0.1 -n 4 "$0" abort 2; done'
    script = f"({loop}) & ({loop}) & ({loop}); wait"
    assert run(*ISOLATED, "sh", "-c", script, RING).stderr.count("giving up") == 60


@pytest.mark.parametrize("name", ["hydra5", "openmpi5"])
def test_a_child_of_a_rank_is_a_job_of_its_own_under_mpiexec(name):
    output = run(*mpiexec(name), "-n", 4, RING, "run", shlex.quote(str(RING))).stdout
    ring_of(output, 4)
    assert output.count("rank 0 of 1") == 4


@pytest.mark.parametrize("mpi", SRUN)
def test_a_child_of_a_rank_is_a_job_of_its_own_under_srun(mpi):
    output = in_slurm("srun", f"--mpi={mpi}", *BLOCKS, RING, "run", shlex.quote(str(RING))).stdout
    ring_of(output, 4)
    assert output.count("rank 0 of 1") == 4


def test_hier_in_an_allocation_as_open_mpi_users_type_it():
    words = "salloc -N 2 -n 4 weftrun --mca grpcomm hier --mca btl self,sm,tcp".split()
    result = in_slurm(*words, RING, env={"WEFT_REPORT": 1})
    check_ring_by_host(result.stdout, 4)
    assert modex_of(result) == "hier"


def test_ring_on_two_hosts_under_srun_reaches_each_rank_not_its_neighbour():
    result = in_slurm("srun", "--mpi=none", *BLOCKS, RING, env={"WEFT_TRANSPORT": "self,tcp"})
    assert ring_of(result.stdout, 4) == [(host, 0, "tcp") for host in ["node1"] * 2 + ["node2"] * 2]


def test_srun_without_a_usable_modex_is_an_error_with_the_remedy():
    result = in_slurm("srun", "--mpi=none", *BLOCKS, RING, env={"WEFT_MODEX": "^hier"}, status=3)
    assert result.stdout == ""
    assert "srun --mpi=pmi2" in result.stderr


def test_a_plain_program_in_an_allocation_or_batch_script_is_a_job_of_one(tmp_path):
    ring_of(in_slurm("salloc", "-N2", "-n4", RING).stdout, 1)
    log = tmp_path / "log"
    in_slurm("sbatch", "--wait", "-N2", "-n4", "-o", log, "--wrap", shlex.quote(str(RING)))
    ring_of(log.read_text(), 1)


def test_hydra_is_not_mistaken_for_the_srun_that_starts_its_daemons():
    words = ["salloc", "-N2", "-n4", mpiexec("hydra5")[1], "-n", 4, RING]
    check_ring_by_host(in_slurm(*words, env={"SLURM_MPI_TYPE": "pmix"}).stdout, 4)


@pytest.mark.parametrize("mpi", SRUN)
def test_each_plugin_conforms_across_hosts(mpi):
    plugin = PLUGINS / f"weft_modex_{SRUN[mpi]}.so"
    launcher = ["srun", f"--mpi={mpi}", *BLOCKS]
    in_slurm("weft-conform", plugin, "--filter", "M-DISTINCT,M-LARGE,M-HOSTS,M-FENCE", "--", *launcher)
