"""tcp on loopback: its settings, its system calls, and strangers at its listener."""

import os
import re
import resource
import socket
import struct
from contextlib import ExitStack, suppress

import pytest
from harness import ISOLATED, SANITIZED, finish, job, need_program, need_root, program, run, start

PUPPET = program("jobs/faults/puppet")
TCP = {"WEFT_TRANSPORT": "tcp"}


def limited(files):
    return ["prlimit", f"--nofile={files}:{files}"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"DIRECT_LINKS": 0, "SOCKET_BUFFER": "16K", "READ_SIZE": 64},
        {"DIRECT_LINKS": 8, "SOCKET_BUFFER": "16K", "MERGE": 0, "EAGER_LIMIT": "1M"},
        {"EAGER_LIMIT": 1, "PUT_THRESHOLD": 1, "PUT_SIZE": 4096},
        {"EAGER_LIMIT": 100, "PUT_THRESHOLD": "1G", "FRAGMENT": 1024},
    ],
)
def test_all_ranks_dial_each_other_at_once_with_any_size_and_settings(settings):
    env = TCP | {f"WEFT_TRANSPORT_TCP_{name}": value for name, value in settings.items()}
    sizes = [0, 1, 2040, 70_000, 262_144, 262_145, 1_100_000]
    result = job(4, PUPPET, *(f"* 2x mesh {size}" for size in sizes), "0 via 3", env=env)
    assert "0 reaches 3 via tcp" in result.stdout


@pytest.mark.parametrize("modex", ["pmi", "hier"])
def test_a_job_on_one_host_listens_only_on_loopback(modex):
    need_program("ss")
    steps = ["* ring 8", "* sh ss -Hltnp | grep pid=$PPID,", "* barrier"]
    result = job(2, PUPPET, *steps, env=TCP | {"WEFT_MODEX": modex})
    assert [line.split()[3].split(":")[0] for line in result.stdout.splitlines()] == ["127.0.0.1"] * 2


def test_ports_come_from_the_range_and_too_few_are_an_error():
    need_root()
    env = TCP | {"WEFT_TRANSPORT_TCP_PORTS": " 20000 - 20002 ", "WEFT_LOG": "tcp=info"}
    command = [*ISOLATED, "weftrun", "-n"]
    ports = re.findall(r"listening on 127.0.0.1:(\d+)", run(*command, 3, PUPPET, env=env).stderr)
    assert sorted(ports) == ["20000", "20001", "20002"]
    assert (
        "every port from 20000 to 20002 is in use" in run(*command, 4, PUPPET, env=env, status=3).stdout
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [("PORTS", "9-8"), ("PORTS", "1-65536"), ("PORTS", "http"), ("IF_INCLUDE", "10.0.0.0/33")],
)
def test_a_setting_that_makes_no_sense_stops_the_job_and_shows_a_valid_one(name, value):
    said = job(2, PUPPET, env={f"WEFT_TRANSPORT_TCP_{name}": value}, status=3).stdout
    assert re.search(rf'WEFT_TRANSPORT_TCP_{name}.*"{value}".* such as ', said)


def sends_of_rank_0(tmp_path, step, env):
    """The system calls with which rank 0 sends between two marks."""
    need_program("strace")
    trace = tmp_path / "trace"
    steps = ["* barrier", "0 say begin", f"0 {step}", "0 wait", "0 say end", "1 64x recv 0 8"]
    tracer = ["strace", "-o", trace, "-e", "trace=write,sendto,sendmsg"]
    env = TCP | env | ({"ASAN_OPTIONS": "detect_leaks=0"} if SANITIZED else {})
    job(1, *tracer, PUPPET, *steps, ":", "-n", 1, PUPPET, *steps, env=env)
    return re.search(r"(?s)says begin.*says end", trace.read_text())[0].count("\nsend")


@pytest.mark.parametrize("thread", [0, 1])
def test_a_burst_of_nonblocking_sends_shares_system_calls_unless_told_not_to(tmp_path, thread):
    env = {"WEFT_PROGRESS_THREAD": thread}
    # Whenever the rank loses its CPU, that is a pause.
    assert sends_of_rank_0(tmp_path, "64x isend 1 8", env) <= 16
    assert sends_of_rank_0(tmp_path, "64x isend 1 8", env | {"WEFT_TRANSPORT_TCP_MERGE": 0}) >= 64


def test_a_blocking_send_needs_no_later_call(tmp_path):
    got = tmp_path / "got"
    steps = ["0 10x isend 1 8", "0 send 1 8", f"0 compute {got}", "1 11x recv 0 8", f"1 touch {got}"]
    job(2, PUPPET, "* barrier", *steps, "0 wait", env=TCP)


def hello(job_id, rank, step=1):
    """A well-formed greeting for a rank, from one who lacks its secret."""
    return struct.pack("=4sHH4Q", b"WEFT", 1, step, job_id, 0, job_id, rank) + os.urandom(48)


@pytest.mark.parametrize("files", [4096, 40])
def test_strangers_neither_join_nor_stall_a_job(tmp_path, files):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    go = tmp_path / "go"
    steps = [f"* progress {go}", "* mesh 8", "* mesh 1000000", "1 sh ls /proc/$PPID/fd | wc -l"]
    env = TCP | {"WEFT_LOG": "tcp=info"}
    process = start("weftrun", "-n", 4, *limited(files), PUPPET, *steps, "* barrier", env=env)
    with ExitStack() as stack:
        stack.callback(go.touch)
        lines = (re.search(r"rank 1\b.*listening on 127.0.0.1:(\d+)", line) for line in process.stderr)
        port = int(next(filter(None, lines))[1])

        def visit(data=b""):
            stranger = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
            with suppress(ConnectionError):
                stranger.sendall(data)
            return stranger

        def hung_up_on(stranger):
            with suppress(ConnectionError):
                return stranger.recv(1) == b""
            return True

        assert hung_up_on(visit(b"GET / HTTP/1.0\r\n\r\n"))
        assert hung_up_on(visit(os.urandom(1 << 20)))

        # A misdialled HELLO learns the listener's name, which is no secret.
        reply = visit(hello(0, 0)).recv(88, socket.MSG_WAITALL)
        job_id, rank = struct.unpack_from("=2Q", reply, 24)
        assert rank == 1
        assert hung_up_on(visit(hello(job_id, 1, step=3)))

        # It answers a challenge with the listener's own proof, in the name of rank 0.
        impostor = visit(hello(job_id, 1))
        challenge = impostor.recv(88, socket.MSG_WAITALL)
        with suppress(ConnectionError):
            impostor.sendall(challenge[:6] + struct.pack("=H", 3) + challenge[8:] + bytes(64))
        assert hung_up_on(impostor)

        for _ in range(100):
            visit(hello(job_id, 1))
            visit(hello(job_id, 1)[:40])
        for _ in range(1000):
            visit()
        go.touch()
        result = finish(process)
    assert int(result.stdout) < 100


@pytest.mark.parametrize("short", [0, 1])
def test_running_out_of_descriptors_at_either_end_is_an_error_with_the_remedy(tmp_path, short):
    full = tmp_path / "full"
    steps = [f"{short} spare-files 0", f"{short} say full", f"0 compute {full}", "0 send 1 8"]
    process = start("weftrun", "-n", 2, *limited(64), PUPPET, *steps, f"1 progress {full}.not", env=TCP)
    assert "full" in process.stdout.readline()
    full.touch()
    assert re.search(r"(?s)rank 1.*file descriptor.*raise ulimit -n", finish(process, 3).stdout)
