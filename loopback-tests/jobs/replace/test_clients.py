"""Binaries that were built for other MPIs, run with --replace-mpi."""

import re
import shutil

import pytest
from harness import HOSTS, PREFIX, SLURM, need, need_program, need_root, peer, run
from jobs.replace.replacing import HELLO, HERE, STATS, build, on_mpich, on_open_mpi, replaced


@pytest.mark.parametrize("transport", ["sm", "tcp"])
@pytest.mark.parametrize(
    ("benchmark", "at_least"), [("IMB-MPI1", 17), ("IMB-NBC", 12), ("IMB-RMA", 15)]
)
def test_intel_benchmarks_all_finish(benchmark, at_least, transport, tmp_path):
    (tmp_path / "sizes").write_text("0\n8\n4096\n262144\n")
    options = ["-msglen", tmp_path / "sizes", "-iter", 3, "-npmin", 3]
    result = replaced(3, peer("intel") / "bin" / benchmark, *options, transport=transport)
    assert len(set(re.findall(r"# Benchmarking (\w+)", result.stdout))) >= at_least
    assert "All processes entering MPI_Finalize" in result.stdout
    assert transport in result.stderr


def test_netpipe_finds_its_data_intact(tmp_path):
    need_program("NPmpich2")
    result = replaced(2, "NPmpich2", "-i", "-n", 5, "-u", 1 << 22, "-o", tmp_path / "np.out")
    output = result.stdout + result.stderr
    assert output.count("Integrity check passed") > 30
    assert "failed" not in output
    assert "weft" in result.stderr


def test_mpi4py_sends_objects_and_arrays():
    result = replaced(3, peer("mpich") / "bin/python", HERE / "mpi4py_client.py")
    assert result.stdout.startswith("Weft")


def test_hdf5_writes_what_mpich_reads(tmp_path):
    need_program("h5pcc.mpich")
    client, data = tmp_path / "client", tmp_path / "data.h5"
    run("h5pcc.mpich", "-shlib", HERE / "hdf5_client.c", "-o", client, cwd=tmp_path)
    written = replaced(3, client, "write", data)
    assert written.stdout == "right\n" * 3
    assert "weft" in written.stderr
    assert on_mpich(3, None, client, "read", data).stdout.count("right") == 3


def test_h5py_writes_what_mpich_reads(tmp_path):
    prefix = peer("packages")
    client = [prefix / "bin/python", HERE / "h5py_client.py"]
    assert replaced(3, *client, "write", tmp_path / "data.h5").stdout.split() == ["Weft"] * 3
    assert on_mpich(2, prefix, *client, "read", tmp_path / "data.h5").stdout.split() == ["MPICH"] * 2


def test_debians_mpi4py_sends_objects_and_arrays():
    found = run("/usr/bin/python3", "-c", "import mpi4py, numpy", status=None)
    need(found.returncode == 0, "the package python3-mpi4py, and the package python3-numpy")
    assert replaced(3, "/usr/bin/python3", HERE / "mpi4py_client.py").stdout.startswith("Weft")


@pytest.mark.parametrize("ranks", [2, 4])
def test_petsc_solves_as_on_mpich(ranks):
    prefix = peer("packages")
    client = [prefix / "bin/python", HERE / "petsc_client.py"]
    library, *answer = replaced(ranks, *client).stdout.split()
    assert library == "Weft"
    assert on_mpich(ranks, prefix, *client).stdout.split() == ["MPICH", *answer]


@pytest.mark.parametrize("ranks", [2, 4])
def test_lammps_melts_as_on_open_mpi(ranks, tmp_path):
    need_program("lmp")
    command = ["lmp", "-in", HERE / "melt.lammps"]
    ours = replaced(ranks, *command, cwd=tmp_path)
    assert "weft" in ours.stderr
    assert f"on {ranks} procs" in ours.stdout
    theirs = on_open_mpi(ranks, *command, cwd=tmp_path)
    steps = [re.findall(r"^ +\d+0(?: +-?[\d.]+){4} *$", r.stdout, re.M) for r in (ours, theirs)]
    assert len(steps[0]) == 4
    assert steps[0] == steps[1]


def test_a_replaced_program_has_a_profile(tmp_path):
    said = replaced(2, "--profile", build("mpicc.openmpi", tmp_path)).stderr
    assert re.search(r"MPI_Allreduce +[\d.]+ +2 +4 B", said)


def test_hpcc_verifies_its_results(tmp_path):
    need_program("hpcc")
    shutil.copy(HERE / "hpccinf.txt", tmp_path)
    assert "weft" in replaced(4, "hpcc", cwd=tmp_path).stderr
    results = dict(re.findall(r"^(\w+)=(.*)", (tmp_path / "hpccoutf.txt").read_text(), re.M))
    assert (results["Success"], results["CommWorldProcs"]) == ("1", "4")
    assert results["MPIRandomAccess_Errors"] == results["PTRANS_residual"] == "0"
    assert float(results["MPIFFT_maxErr"]) < 1e-12


WATER = """geometry
O 0 0 0
H 0 0.757 0.587
H 0 -0.757 0.587
end
basis
* library sto-3g
end
task scf
"""


@pytest.mark.parametrize(("ranks", "hosts"), [(1, 1), (2, 1), (4, 1), (2, 2), (4, 2)])
def test_nwchem_finds_the_energy_of_water(ranks, hosts, tmp_path):
    need_program("nwchem.mpich")
    need_root()
    (tmp_path / "water.nw").write_text(WATER)
    launch = f'weftrun --replace-mpi --oversubscribe -n {ranks} --host "$RIG_HOSTS" --map-by node'
    command = f'WEFT_LAUNCH_AGENT="$RIG_RSH" {launch} nwchem.mpich water.nw'
    env = {"RIG_NODES": hosts, "OMP_NUM_THREADS": 1}
    output = run(*HOSTS, "sh", "-c", command, env=env, cwd=tmp_path, timeout=250).stdout
    assert re.search(rf"nproc += +{ranks}\n", output)
    assert round(float(re.search(r"Total SCF energy = +(\S+)", output)[1]), 6) == -74.963063


@pytest.mark.parametrize("compiler", ["mpicc.mpich", "mpicxx.mpich", "mpicc.openmpi", "weftcc"])
def test_replacement_reaches_through_a_script(compiler, tmp_path):
    result = replaced(2, "sh", "-c", 'env "$0"; true', build(compiler, tmp_path))
    assert result.stdout.startswith("2 ranks on Weft")


def test_standard_abi_binary_leaves_its_own_rpath(tmp_path):
    mpich = peer("mpich")
    link = [mpich / "lib/libmpi_abi.so.1", f"-Wl,--disable-new-dtags,-rpath,{mpich / 'lib'}"]
    run(
        "cc",
        "-I",
        PREFIX / "include/weft/mpi",
        HELLO,
        *link,
        "-Wl,--allow-shlib-undefined",
        "-o",
        tmp_path / "hello",
    )
    assert replaced(2, tmp_path / "hello").stdout.startswith("2 ranks on Weft")


def test_intel_benchmark_runs_in_a_slurm_allocation():
    need_root()
    need_program("slurmctld")
    command = "salloc -N 2 -n 4 weftrun --replace-mpi --mca grpcomm hier --mca btl self,sm,tcp"
    benchmark = [peer("intel") / "bin/IMB-MPI1", "Sendrecv", "-iter", 5]
    result = run(*SLURM, *command.split(), *benchmark, env=STATS, timeout=250)
    assert "#processes = 4" in result.stdout
    assert "All processes entering MPI_Finalize" in result.stdout
    assert "tcp" in result.stderr


def test_plain_srun_replaces_mpi_with_one_variable(tmp_path):
    need_root()
    need_program("slurmctld")
    audit = f"--export=ALL,LD_AUDIT={PREFIX / 'lib/weft/replace-mpi.so'}"
    result = run(
        *SLURM,
        "srun",
        "--mpi=pmi2",
        "-N",
        2,
        "-n",
        4,
        audit,
        build("mpicc.mpich", tmp_path),
        timeout=250,
    )
    assert "4 ranks on Weft" in result.stdout
