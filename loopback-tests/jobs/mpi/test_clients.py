"""Binaries that were built for other MPIs, run with --replace-mpi."""

import re
from pathlib import Path

import pytest
from harness import HOSTS, ISOLATED, PREFIX, SLURM, need_program, need_root, peer, run

HERE = Path(__file__).parent

# Only Weft prints statistics, which also show the transport that carried the data.
STATS = {"WEFT_STATS": 1}


def replaced(ranks, *command, transport="sm", **options):
    """In a network of its own, in case the other MPI starts after all."""
    need_root()
    launcher = [*ISOLATED, "weftrun", "--replace-mpi", "--oversubscribe", "-n", ranks]
    env = STATS | {"WEFT_TRANSPORT": f"self,{transport}"}
    return run(*launcher, *command, env=env, timeout=250, **options)


def build(compiler, folder):
    if compiler != "weftcc":
        need_program(compiler)
    run(compiler, HERE / "hello.c", "-o", folder / "hello")
    return folder / "hello"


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


def on_mpich(ranks, prefix, *command):
    mpiexec = "mpiexec.mpich" if prefix is None else prefix / "bin/mpiexec"
    return run(*ISOLATED, mpiexec, "-hosts", "127.0.0.1", "-n", ranks, *command, timeout=250)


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


@pytest.mark.parametrize("compiler", ["mpicc.mpich", "mpicxx.mpich", "weftcc"])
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
        HERE / "hello.c",
        *link,
        "-Wl,--allow-shlib-undefined",
        "-o",
        tmp_path / "hello",
    )
    assert replaced(2, tmp_path / "hello").stdout.startswith("2 ranks on Weft")


def test_open_mpi_binary_is_refused_in_one_line(tmp_path):
    result = replaced(1, build("mpicc.openmpi", tmp_path), status=1)
    (line,) = [line for line in result.stderr.splitlines() if "Open MPI" in line]
    assert "rebuild it with weftcc" in line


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
