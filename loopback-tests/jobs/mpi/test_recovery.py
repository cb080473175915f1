"""The survivors of a death regroup, and finish."""

import os
import re

import pytest
from harness import BUILD, HOSTS, need, need_root, program, run

RECOVERY = program("jobs/mpi/recovery")
KEEP_GOING = ["weftrun", "--keep-going", "--oversubscribe"]
RUNS = int(os.environ.get("RUNS", "6"))
KILLED = 128 + 9


def finalized(result):
    return len(re.findall(r"rank \d+ has finalized", result.stdout))


@pytest.mark.parametrize("transport", ["sm", "tcp"])
@pytest.mark.parametrize(
    ("scenario", "status", "finishers"),
    [
        ("revoking", 0, 5),
        ("acknowledging", KILLED, 4),
        ("between-groups", KILLED, 4),
        ("replacing", KILLED, 5),
    ],
)
def test_scenario(transport, scenario, status, finishers):
    env = {"WEFT_TRANSPORT": transport}
    assert finalized(run(*KEEP_GOING, "-n", 5, RECOVERY, scenario, env=env, status=status)) == finishers


def test_mpichs_abi_has_it_too():
    built = program("jobs/mpi/recovery_mpich")
    need(built.exists(), "the package libmpich-dev")
    assert finalized(run(*KEEP_GOING, "-n", 5, built, "acknowledging", status=KILLED)) == 4


def test_a_replacement_takes_the_slot_of_the_dead():
    need_root()
    script = f'weftrun --keep-going --launch-agent "$RIG_RSH" -H node1:2,node2:2 {RECOVERY} replacing'
    assert finalized(run(*HOSTS, "sh", "-c", script, status=KILLED)) == 4


def test_agreement_holds_when_the_host_of_rank_0_is_lost(tmp_path):
    need_root()
    script = f"""
        weftrun --keep-going --launch-agent "$RIG_RSH" -H node1:4,node2:2,node3:2 {RECOVERY} outliving \
            > >(tee {tmp_path}/out) &
        job=$!
        for _ in $(seq 600); do [ "$(grep -cs agreeing {tmp_path}/out)" = 8 ] && break; sleep 0.1; done
        pids=$(ip netns pids node1)
        kill -STOP $pids; ip link set node1 down; kill -KILL $pids
        wait $job"""
    result = run(*HOSTS, "bash", "-c", script, env={"RIG_NODES": 3}, status=1, timeout=120)
    assert finalized(result) == 4


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_the_example_loses_ranks_and_gets_the_right_sum(transport):
    terms, losses = 100 * 20000, 0
    for seed in range(RUNS):
        command = [*KEEP_GOING, "-n", 8, BUILD / "docs/examples/survive", seed]
        result = run(*command, env={"WEFT_TRANSPORT": transport}, status=None)
        sums = re.findall(r"survivors has the sum (\d+)", result.stdout)
        alarmed = result.stderr.count("Alarm clock")
        assert set(sums) == {str(terms * (terms - 1) // 2)}, result.stderr
        assert len(sums) + alarmed == 8, result.stderr
        losses += alarmed
    assert losses >= RUNS
