"""What files do with the system: its calls, its failures, and its memory."""

import re

import pytest
from harness import job, need_root, program, run

FILE_JOB = program("jobs/mpi/file_job")
SPY = program("jobs/mpi/file_spy.so")
KIB = 1024


@pytest.fixture
def spied(tmp_path):
    def run_job(fault, ranks, *arguments):
        command = ["env", f"LD_PRELOAD={SPY}", FILE_JOB, tmp_path / "data", *arguments]
        return job(ranks, "--oversubscribe", *command, env={"FILE_FAULT": fault}).stdout

    return run_job


def writes(output):
    return sorted(
        tuple(map(int, write)) for write in re.findall(r"(\d+) writes (\d+) at (\d+)", output)
    )


def test_interleaved_pieces_become_few_aligned_writes(spied):
    hints = ["cb_nodes", 2, "cb_buffer_size", 100 * KIB, "striping_unit", 32 * KIB]
    stripes = [(n % 2, 96 * KIB, n * 96 * KIB) for n in range(5)]
    assert writes(spied("log", 3, 4096, 40, *hints)) == sorted(stripes)


def test_blocks_are_written_by_their_owners(spied):
    assert writes(spied("log", 3, 1, 5000)) == [(rank, 5000, rank * 5000) for rank in range(3)]


def test_hints_force_and_forbid_aggregation(spied):
    assert writes(spied("log", 3, 1, 5000, "romio_cb_write", "enable", "cb_nodes", 1)) == [
        (0, 15000, 0)
    ]
    assert len(writes(spied("log", 3, 100, 1, "romio_cb_write", "disable"))) == 300


@pytest.mark.parametrize("aggregation", ["enable", "disable"])
def test_short_and_interrupted_transfers_go_on(spied, aggregation):
    hints = ["romio_cb_write", aggregation, "romio_cb_read", aggregation]
    assert spied("short", 2, 50, 999, *hints).count("grew") == 2


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("quota", "MPI_ERR_QUOTA in MPI_File_write_all: .*cannot write .*/data: Disk quota exceeded"),
        ("sync", "MPI_ERR_IO in MPI_File_sync: .*cannot sync .*/data: Input/output error"),
        ("close", "MPI_ERR_QUOTA in MPI_File_close: .*cannot close .*/data: Disk quota exceeded"),
    ],
)
def test_an_aggregators_failure_reaches_every_rank(spied, fault, expected):
    assert len(re.findall(expected, spied(fault, 3, 100, 40, "cb_nodes", 1))) == 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("size=64k", "MPI_ERR_NO_SPACE .*/data: No space left"),
        ("ro", "MPI_ERR_READ_ONLY .*/data: Read-only"),
    ],
)
def test_a_full_or_read_only_file_system(tmp_path, options, expected):
    need_root()
    script = 'mount -t tmpfs -o "$0" small "$1" && weftrun -n 2 "$2" "$1/data" 10000 40'
    output = run("unshare", "--mount", "sh", "-c", script, options, tmp_path, FILE_JOB).stdout
    assert len(re.findall(expected, output)) == 2


def test_ten_million_pieces_are_never_listed(tmp_path):
    output = job(2, FILE_JOB, tmp_path / "data", 10_000_000, 1, "cb_buffer_size", 1024 * KIB).stdout
    growth = [int(kib) for kib in re.findall(r"grew (\d+)", output)]
    assert len(growth) == 2
    assert max(growth) < 16 * KIB  # A list would take 160 MB.
