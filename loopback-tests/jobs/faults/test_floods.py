"""Floods from peers, and strangers at the local sockets. Those at tcp's are tested with tcp."""

import os
import re
import resource
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import SANITIZED, finish, job, program, start

PUPPET = program("jobs/faults/puppet")
MIB = 1 << 20

transports = pytest.mark.parametrize("transport", ["sm", "tcp"])


@transports
def test_unexpected_messages_stay_within_the_bound_and_all_arrive(transport):
    peak = "0 sh grep VmHWM /proc/$PPID/status"
    # The last message overtakes the flood, so rank 0 has then seen every envelope.
    steps = ["* mesh 4000", peak, "^0 2000x isend 0 16000", "^0 send 0 8 1", "0 3x recv -1 8 1", peak]
    steps += ["0 6000x recv -1 16000", "* wait"]
    env = {"WEFT_TRANSPORT": transport, "WEFT_UNEXPECTED_LIMIT": "4M"}
    before, after = map(int, re.findall(r"(\d+) kB", job(4, PUPPET, *steps, env=env).stdout))
    assert (after - before) * 1024 < (40 if SANITIZED else 12) * MIB  # Of 92 MiB sent.


@transports
@pytest.mark.parametrize("limit", ["0", "64K"])
def test_ranks_that_flood_each_other_past_the_bound_do_not_deadlock(transport, limit):
    steps = ["0 3000x isend 1 3000", "1 3000x isend 0 3000", "* barrier"]
    steps += ["0 3000x recv 1 3000", "1 3000x recv 0 3000", "* wait"]
    job(2, PUPPET, *steps, env={"WEFT_TRANSPORT": transport, "WEFT_UNEXPECTED_LIMIT": limit})


@transports
def test_a_receiver_that_takes_nothing_does_not_stall_traffic_to_others(transport, tmp_path):
    steps = ["* mesh 8", f"1 500x irecv 0 {MIB // 4}", "* barrier", f"1 compute {tmp_path}/done"]
    steps += [f"0 500x isend 1 {MIB // 4}", f"0 20x ssend 2 {MIB}", f"2 20x recv 0 {MIB}"]
    job(3, PUPPET, *steps, f"2 touch {tmp_path}/done", "* wait", env={"WEFT_TRANSPORT": transport})


def listener_of(pid, part):
    """The type and abstract name of a socket on which a rank listens."""
    owned = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            owned.add(os.readlink(link))
    for row in map(str.split, Path("/proc/net/unix").read_text().splitlines()):
        if f"socket:[{row[6]}]" in owned and row[-1].startswith(f"@weft-{part}-"):
            return int(row[4], 16), "\0" + row[-1][1:]
    pytest.fail("the rank does not listen")


@pytest.mark.parametrize("files", [4096, 48])
def test_strangers_at_the_listener_of_sm_neither_harm_nor_stall_a_job(tmp_path, files):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    go = tmp_path / "go"
    steps = ["1 sh echo $PPID", f"* progress {go}", "* mesh 8", f"* mesh {MIB}", "* allreduce 100"]
    steps += ["1 sh ls /proc/$PPID/fd | wc -l", "0 via 1", "* barrier"]
    process = start("weftrun", "-n", 4, "prlimit", f"--nofile={files}:{files}", PUPPET, *steps)
    with ExitStack() as stack:
        stack.callback(go.touch)
        kind, name = listener_of(int(process.stdout.readline()), "sm")
        job_id = int(name.split("-")[2], 16).to_bytes(8, "little")
        hello = b"WEFT\1\0\1\0" + job_id + bytes(8) + job_id + b"\1" + bytes(7) + os.urandom(48)
        memory = os.memfd_create("junk")
        stack.callback(os.close, memory)

        def visit(*pieces, fds=()):
            stranger = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
            stranger.connect(name)
            with suppress(ConnectionError):
                for piece in pieces:
                    socket.send_fds(stranger, [piece], fds)

        for _ in range(30):
            visit(os.urandom(5000))
            visit(hello[:40])
            visit(hello)
            visit(hello, hello[:6] + b"\3" + hello[7:], fds=[memory])
            visit(b"x", fds=[memory] * 20)
        for _ in range(1000):
            visit()
        go.touch()
        said = finish(process).stdout
    assert "0 reaches 1 via sm" in said
    assert int(re.search(r"(?m)^\d+$", said)[0]) < min(files / 4, 512) + 50


def test_strangers_at_the_bell_neither_harm_a_job_nor_leave_it_their_files(tmp_path):
    go = tmp_path / "go"
    files = "1 sh ls /proc/$PPID/fd | wc -l"
    steps = ["* mesh 8", "* barrier", files, "1 sh echo $PPID", f"* progress {go}", files]
    # A new communicator passes its memory through the bell, and sleepers are woken by it.
    steps += ["* split 0", "* allreduce 100000", "0 sleep 300", "* 100x barrier"]
    process = start("weftrun", "-n", 3, PUPPET, *steps)
    with ExitStack() as stack:
        stack.callback(go.touch)
        before, pid = (int(process.stdout.readline()) for _ in range(2))
        kind, name = listener_of(pid, "bell")
        memory = os.memfd_create("junk")
        stack.callback(os.close, memory)
        stranger = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
        stranger.connect(name)
        stranger.settimeout(30)
        for junk in [b"", b"x", bytes(8), os.urandom(8), os.urandom(5000)] * 20:
            for count in [0, 1, 20]:
                socket.send_fds(stranger, [junk], [memory] * count)
        go.touch()
        after = int(process.stdout.readline())
        finish(process)
    assert after == before
