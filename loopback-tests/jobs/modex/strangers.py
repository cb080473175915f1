"""usage: strangers.py RING

Runs on the head of a rig. Starts rank 0 of a hier job there, pesters both of its listeners, and starts
the other ranks while the strangers are still connected.
"""

import os
import random
import re
import resource
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

SETTINGS = ["SIZE=4", "ROOT=head:7000", "KEY=" + "k" * 16]
HELLO, CHALLENGE, ANSWER, JOIN, GATHER, FAILURE = 1, 2, 3, 4, 7, 9


def start_rank(rank, *prefix):
    variables = [f"WEFT_MODEX_HIER_{setting}" for setting in [*SETTINGS, f"RANK={rank}"]]
    return subprocess.Popen([*prefix, "env", *variables, sys.argv[1]])


def text(data):
    return struct.pack("<I", len(data)) + data


def frame(kind, body):
    return struct.pack("<I", kind) + text(body)


def dial(family, address):
    stranger = socket.socket(family)
    stranger.connect(address)
    stranger.settimeout(60)
    return stranger


def wait_for_listeners():
    for _ in range(6000):
        name = re.search(r"@(weft-hier-\w+)", Path("/proc/net/unix").read_text())
        with suppress(ConnectionRefusedError):
            dial(socket.AF_INET, ("127.0.0.1", 7000)).close()
            if name:
                return [(socket.AF_INET, ("127.0.0.1", 7000)), (socket.AF_UNIX, "\0" + name[1])]
        time.sleep(0.01)
    sys.exit("rank 0 does not listen")


def expect_hang_up(stranger, data):
    with stranger, suppress(ConnectionError):
        stranger.sendall(data)
        assert stranger.recv(1000) == b""


def pester(listener):
    hello = frame(HELLO, b"WWH1" + struct.pack("<I", 2) + text(b"n" * 32))
    join = frame(JOIN, struct.pack("<I", 4) + text(b""))
    for junk in [random.Random(1).randbytes(100000), struct.pack("<II", HELLO, 2**32 - 1), join]:
        expect_hang_up(dial(*listener), junk)
    expect_hang_up(dial(*listener), frame(FAILURE, b"stop the job"))

    for follow_up in [
        lambda proof: frame(ANSWER, text(b"0" * 32)) + join,
        lambda proof: frame(ANSWER, text(proof)) + join,  # The listener's own proof, reflected.
        lambda proof: join,
        lambda proof: frame(GATHER, struct.pack("<II", 2, 0)),
    ]:
        stranger = dial(*listener)
        stranger.sendall(hello)
        challenge = stranger.recv(1000)
        assert challenge[0] == CHALLENGE and b"k" * 16 not in challenge
        expect_hang_up(stranger, follow_up(challenge[-32:]))

    idle = []
    for number in range(1000):
        idle.append(dial(*listener))
        with suppress(ConnectionError):
            idle[-1].sendall([b"", hello[:11], hello][number % 3])
    return idle


resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
ranks = [start_rank(0, "prlimit", "--nofile=128")]
held = [pester(listener) for listener in wait_for_listeners()]
rsh = [os.environ["RIG_RSH"], "node1"]
ranks += [start_rank(1), start_rank(2, *rsh), start_rank(3, *rsh)]
sys.exit(any([rank.wait(100) for rank in ranks]))
