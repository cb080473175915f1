"""Unmodified MPICH and Intel MPI programs under weftrun."""

import pytest
from harness import HOSTS, SLURM, need_program, need_root, peer, run
from jobs.launcher.scenario import HERE, lines

both = pytest.mark.parametrize("mpi", ["mpich", "intel"])


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    """The two share an ABI, so one binary serves both."""
    need_root()
    path = tmp_path_factory.mktemp("mpi") / "other_mpi"
    flags = [f"-I{peer('mpich')}/include", f"-L{peer('mpich')}/lib", "-Wl,--allow-shlib-undefined"]
    run("cc", HERE / "other_mpi.c", *flags, "-lmpi", "-o", path)
    return path


def exports(mpi):
    prefix = peer(mpi)
    variables = {"LD_LIBRARY_PATH": prefix / "lib", "UCX_TLS": "tcp,self", "FI_PROVIDER": "tcp"}
    variables["UCX_LOG_FILE"] = "stderr"
    if mpi == "intel":
        variables |= {"I_MPI_ROOT": prefix, "FI_PROVIDER_PATH": prefix / "lib"}
    return [word for name, value in variables.items() for word in ("-x", f"{name}={value}")]


def launch(mpi, hosts, *arguments, **options):
    weftrun = ["sh", "-c", 'exec weftrun --launch-agent "$RIG_RSH" "$@"', "sh"]
    return run(*HOSTS, *weftrun, *exports(mpi), "-H", hosts, *arguments, timeout=200, **options)


@both
@pytest.mark.parametrize(
    "hosts, neighbours", [("head:4", [4] * 4), ("node1:3,node2", [3, 1, 3, 3])], ids=["one", "two"]
)
def test_ranks_find_each_other_their_hosts_and_published_names(binary, mpi, hosts, neighbours):
    result = launch(mpi, hosts, "--map-by", "node", binary, "layout")
    assert lines(result.stdout) == [f"{rank} 6 {count} port1" for rank, count in enumerate(neighbours)]


@both
def test_programs_spawn_on_their_own_host_and_another(binary, mpi):
    result = launch(mpi, "node1:3,node2", "-n", 2, binary, "spawn")
    assert lines(result.stdout) == ["child 1 a b"] * 2 + ["parent 1"] * 2


@both
def test_abort_sets_the_status(binary, mpi):
    result = launch(mpi, "head:2", binary, "abort", status=7)
    assert result.stderr.splitlines()[-1].startswith("weftrun: rank 1 (head, ")


@pytest.mark.parametrize("hosts", ["head:2", "node1,node2"])
def test_intels_sendrecv_benchmark_runs(hosts):
    need_root()
    benchmark = [peer("intel") / "bin/IMB-MPI1", "Sendrecv", "-iter", 2, "-msglog", "0:4"]
    assert "All processes entering MPI_Finalize" in launch("intel", hosts, *benchmark).stdout


def test_intel_mpi_follows_our_placement_and_not_slurms(binary):
    need_program("slurmctld")
    command = ["salloc", "-Q", "-N", 2, "--ntasks-per-node", 2, "weftrun", "--map-by", "node", "-n", 3]
    result = run(*SLURM, *command, *exports("intel"), binary, "layout", timeout=200)
    assert lines(result.stdout) == ["0 3 2 port1", "1 3 1 port1", "2 3 2 port1"]
