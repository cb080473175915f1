"""The seeded soak, kept short. soak.c says how to run a long one."""

import os
import random
import re
import signal
import time
from contextlib import suppress

import pytest
from harness import HOSTS, finish, job, need_program, need_root, program, run, start

SOAK = program("jobs/faults/soak")
MESSAGES = 30_000
CHECKED = re.compile(r"\d+ messages checked")
ERR_UNREACHABLE, ERR_PEER = "5", "6"

transports = pytest.mark.parametrize("transport", ["sm", "tcp"])


def started(ranks, transport, messages, seed, *options):
    """The job, and its ranks' pids."""
    process = start(
        "weftrun", *options, "-n", ranks, SOAK, messages, seed, env={"WEFT_TRANSPORT": transport}
    )
    # Unbuffered, so that no later line is lost to `finish`.
    with open(process.stdout.fileno(), "rb", buffering=0, closefd=False) as output:
        lines = [output.readline().split() for _ in range(ranks)]
    return process, {int(words[0]): int(words[-1]) for words in lines}


@transports
def test_every_byte_arrives_though_ranks_are_stopped_at_random(transport):
    process, pids = started(4, transport, MESSAGES, 1)
    choices = random.Random(1)
    handles = [os.pidfd_open(pid) for pid in pids.values()]
    with suppress(ProcessLookupError):
        for _ in range(20):
            victim = choices.choice(handles)
            signal.pidfd_send_signal(victim, signal.SIGSTOP)
            time.sleep(choices.random() / 30)
            signal.pidfd_send_signal(victim, signal.SIGCONT)
            time.sleep(choices.random() / 100)
    assert CHECKED.search(finish(process, timeout=200).stdout)


@transports
def test_every_byte_arrives_with_almost_no_room_for_unexpected_messages(transport):
    env = {"WEFT_TRANSPORT": transport, "WEFT_UNEXPECTED_LIMIT": "64K", "WEFT_CHECK": 1}
    assert CHECKED.search(job(3, SOAK, MESSAGES // 2, 2, env=env, timeout=200).stdout)


@pytest.mark.parametrize("chunks", [1, 30])
def test_every_byte_arrives_when_all_messages_compete_for_the_pools(chunks):
    env = {"WEFT_TRANSPORT_SM_POOL_THRESHOLD": 0, "WEFT_TRANSPORT_SM_CHUNKS_PER_PEER": chunks}
    assert CHECKED.search(job(4, SOAK, MESSAGES // 3, 4, env=env, timeout=200).stdout)


def test_every_byte_arrives_over_sm_and_a_network_that_loses_packets():
    need_root()
    need_program("nft")
    lose = """nft 'add table ip f; add chain ip f in { type filter hook input priority 0; }
        add rule ip f in numgen random mod 100 < 1 counter drop'
        ip route replace 10.77.0.0/24 dev eth0 rto_min 5ms"""
    script = """$RIG_RSH node1 "$1"; $RIG_RSH node2 "$1"; shift
        weftrun --launch-agent $RIG_RSH --host node1:2,node2:2 -n 4 "$@"
        $RIG_RSH node1 nft list ruleset"""
    said = run(*HOSTS, "bash", "-ec", script, "-", lose, SOAK, MESSAGES // 2, 3, timeout=200).stdout
    assert CHECKED.search(said)
    assert int(re.search(r"counter packets (\d+)", said)[1]) > 10


@transports
@pytest.mark.parametrize("seed", range(4))
def test_a_kill_at_any_moment_ends_every_other_rank_with_an_error_and_no_bad_data(transport, seed):
    process, pids = started(4, transport, 10**9, seed, "--keep-going")
    time.sleep(0.05 * seed)
    os.kill(pids[seed], signal.SIGKILL)
    said = finish(process, status=None).stdout
    errors = dict(re.findall(r"(\d) failed in round \d+ with (\d+)", said))
    assert sorted(map(int, errors)) == [rank for rank in range(4) if rank != seed], said
    assert set(errors.values()) <= {ERR_PEER, ERR_UNREACHABLE}, said
    assert f"rank {seed}" in said
