"""Ranks at their limits on files, descriptors and memory go on, or name their own shortage."""

import os
import socket
import subprocess
from contextlib import contextmanager

import pytest
from harness import SANITIZED, finish, job, need, program, run, start

PUPPET = program("jobs/faults/puppet")


def limit_files(count):
    need(os.geteuid() != 0, "a user other than root, who may pass any number of files")
    return ["prlimit", f"--nofile={count}:{count}"]


@contextmanager
def files_in_transit(count):
    """Files that this user has sent, and that nobody receives."""
    sender, receiver = socket.socketpair()
    with sender, receiver, open(os.devnull) as file:
        socket.send_fds(sender, [b"x"], [file.fileno()] * count)
        yield


def test_a_first_alltoall_of_many_ranks_stays_on_shared_memory():
    ranks, files = (40, 256) if SANITIZED else (200, 1024)
    steps = ["* alltoall 4096", *(f"^{peer} via {peer}" for peer in range(ranks))]
    command = ["weftrun", "-n", ranks, PUPPET, *steps]
    result = run(*limit_files(files), *command, env={"WEFT_COLL": "^sm"}, timeout=400)
    assert result.stdout.count(" via sm\n") == ranks * (ranks - 1)
    assert result.stderr == ""


def test_a_dial_waits_until_the_kernel_passes_files_again():
    steps = ["0 isend 1 100000", "0 say dialled", "1 recv 0 100000", "0 wait", "0 via 1"]
    with files_in_transit(100):
        process = start("weftrun", "-n", 2, *limit_files(64), PUPPET, *steps)
        assert "dialled" in process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
    result = finish(process)
    assert "0 reaches 1 via sm" in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("transports", "words"), [("sm,tcp", "0 reaches 1 via tcp"), ("sm", "too many files in transit")]
)
def test_a_dial_gives_up_if_the_kernel_never_passes_files(transports, words):
    env = {"WEFT_TRANSPORT": transports, "WEFT_TRANSPORT_SM_SHORTAGE_TIMEOUT": 1}
    steps = ["0 send 1 8", "1 recv 0 8", "0 via 1"]
    with files_in_transit(100):
        assert words in job(2, *limit_files(64), PUPPET, *steps, env=env, status=None).stdout


def test_a_link_needs_no_further_descriptor_for_long_messages():
    steps = ["* mesh 8", "1 spare-files 0", "* mesh 8", "* mesh 1000000", "0 via 1"]
    result = job(2, "prlimit", "--nofile=64:64", PUPPET, *steps, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "0 reaches 1 via sm" in result.stdout
    assert result.stderr == ""


# The collectives' buffers are the first not to fit, then sm's pool, and then its rings.
@pytest.mark.parametrize(("kibibytes", "transport"), [(1000, "sm"), (500, "sm"), (0, "tcp")])
def test_a_limit_on_the_size_of_files_kills_no_rank(kibibytes, transport):
    steps = ["* mesh 8", "* mesh 1000000", "* allreduce 1", "* allreduce 200000", "* alltoall 4096"]
    result = run("prlimit", f"--fsize={kibibytes << 10}", "weftrun", "-n", 4, PUPPET, *steps, "0 via 1")
    assert f"0 reaches 1 via {transport}" in result.stdout
