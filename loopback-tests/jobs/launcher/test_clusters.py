"""Weft programs on emulated hosts, over ssh and under Slurm."""

import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from harness import HOSTS, ISOLATED, SANITIZED, need, need_root, program, run
from jobs.launcher.scenario import lines, on_hosts, on_slurm

RING = shlex.quote(str(program("jobs/launcher/ring")))


@pytest.fixture(autouse=True)
def root():
    need_root()


def hosts_of(output):
    rows = sorted((int(rank), host) for rank, host, _ in map(str.split, output.splitlines()))
    assert [rank for rank, _ in rows] == list(range(len(rows)))
    return [host for _, host in rows]


@pytest.mark.parametrize("ranks", [11, 12])
def test_by_node_on_hosts_of_8_2_and_2_slots_binds_each_by_its_own_topology(tmp_path, ranks):
    (tmp_path / "pbs_hosts").write_text("node1\n" * 8 + "node2\n" * 2 + "node3\n" * 2)
    small = "pack:2 core:4 pu:1"
    env = {"RIG_NODES": 3, "RIG_TOPOLOGY_1": "pack:4 core:8 pu:1"}
    result = on_hosts(
        f"weftrun -np {ranks} -machinefile pbs_hosts -map-by node -report-bindings -hetero-nodes "
        + RING,
        env=env | {"RIG_TOPOLOGY_2": small, "RIG_TOPOLOGY_3": small},
        cwd=tmp_path,
    )
    assert hosts_of(result.stdout) == ["node1", "node2", "node3"] * 2 + ["node1"] * (ranks - 6)
    drawn = {int(r): (h, p) for r, h, p in re.findall(r"rank (\d+) \((\w+),.*: (\[\S+)", result.stderr)}
    assert len(set(drawn.values())) == ranks
    assert drawn[4] == ("node2", "[./B/./.][./././.]")
    assert drawn[10] == ("node1", "[././././././B/.]" + "[./././././././.]" * 3)


def test_a_host_without_a_count_gets_a_rank_for_each_of_its_cores(tmp_path):
    (tmp_path / "hosts").write_text("node1\nnode2\n")
    env = {"RIG_TOPOLOGY_1": "pack:2 core:2 pu:2", "RIG_TOPOLOGY_2": "core:3 pu:1"}
    result = on_hosts(f"weftrun --hostfile {tmp_path}/hosts hostname", env=env)
    assert lines(result.stdout) == ["node1"] * 4 + ["node2"] * 3


def test_comm_pmi_is_accepted():
    result = run(*ISOLATED, "sh", "-c", f"weftrun -comm pmi -n 4 {RING}")
    assert len(hosts_of(result.stdout)) == 4


def test_256_ranks_on_16_hosts_run_a_ring_and_connect_only_to_their_neighbours():
    each = 2 if SANITIZED else 16  # Sanitized, they would need gigabytes.
    result = on_hosts(f"weftrun -H 'node[1-16]:{each}' {RING}", env={"RIG_NODES": 16}, timeout=240)
    assert Counter(hosts_of(result.stdout)) == {f"node{i}": each for i in range(1, 17)}
    # Two to the launcher, the listeners, and a connection to each side, perhaps dialled from both ends.
    assert max(int(line.split()[2]) for line in result.stdout.splitlines()) <= 16


def test_agents_start_agents_when_hosts_are_many(tmp_path):
    (tmp_path / "rsh").write_text(f'hostname >>{tmp_path}/callers; exec /run/rig/rsh "$@"')
    command = f"weftrun --launch-agent 'sh {tmp_path}/rsh' -H 'node[1-7]:2' {RING}"
    result = on_hosts(command, env={"RIG_NODES": 7, "WEFT_LAUNCH_FANOUT": 2})
    assert Counter(hosts_of(result.stdout)) == {f"node{i}": 2 for i in range(1, 8)}
    callers = Counter((tmp_path / "callers").read_text().split())
    assert (callers.total(), max(callers.values())) == (7, 2)


def test_slurm_starts_the_agents_and_hier_needs_no_pmi():
    command = f"weftrun --mca grpcomm hier --mca btl self,sm,tcp {RING}"
    result = on_slurm(f"salloc -Q -N 2 -n 4 {command}", env={"WEFT_REPORT": 1})
    assert len(hosts_of(result.stdout)) == 4 and set(hosts_of(result.stdout)) == {"node1", "node2"}
    assert "hier" in result.stderr


def test_bytes_pass_through_srun_unchanged():
    script = "cat $(which bash) | salloc -Q -N 2 weftrun cat | cmp - $(which bash) && echo same"
    assert on_slurm(script).stdout == "same\n"


@pytest.mark.parametrize("rig, launch", [(on_hosts, ""), (on_slurm, "salloc -Q -N 2")])
def test_after_sigkill_nothing_lives_on_any_host(tmp_path, rig, launch):
    (tmp_path / "job").write_text("""
        count() { ps -eo comm= | awk '$0 == "nap"' | wc -l; }
        await() { for _ in $(seq 600); do [ $(count) = $1 ] && break; sleep 0.05; done; count; }
        weftrun -H node1,node2 sh -c 'setsid ./nap 999 & ./nap 999' &
        await 4
        kill -9 $!
        await 0
    """)
    result = rig(f"ln -s $(which sleep) nap; {launch} bash job", cwd=tmp_path)
    assert result.stdout == "4\n0\n"


# The rig has mounts of its own, so the machine's ssh settings stay as they are.
SSHD = """
    ssh-keygen -qN '' -t ed25519 -f key
    echo "node? $(<key.pub)" >known
    printf '%s\\n' "IdentityFile $PWD/key" "UserKnownHostsFile $PWD/known" >config
    mount --bind config /etc/ssh/ssh_config
    mkdir /run/sshd
    for host in node1 node2; do
        $RIG_RSH $host /usr/sbin/sshd -f /dev/null -h $PWD/key -oAuthorizedKeysFile=$PWD/key.pub \\
            -oStrictModes=no -oUsePAM=yes -oPidFile=$PWD/$host.pid
        for _ in $(seq 3000); do [ -e $host.pid ] && break; sleep 0.01; done # Once it listens.
    done
"""


def over_ssh(folder, command, **options):
    need(Path("/usr/sbin/sshd").exists(), "the package openssh-server")
    return run(*HOSTS, "bash", "-ec", SSHD + command, cwd=folder, **options)


def test_a_job_runs_over_real_ssh_and_its_words_arrive_exactly(tmp_path):
    word = """a  'b' "c" $HOME `id` \\ *"""
    show = """sh -c 'printf "%s|%s|%s\\n" "$1" "$WORD" "$PWD" >&2; exec "$2"' sh "$WORD" """
    result = over_ssh(tmp_path, f"weftrun -H node1,node2 -n 2 {show} {RING}", env={"WORD": word})
    assert hosts_of(result.stdout) == ["node1", "node2"]
    assert result.stderr == f"{word}|{word}|{tmp_path}\n" * 2


def test_a_host_that_refuses_ssh_is_named_with_the_reason(tmp_path):
    result = over_ssh(tmp_path, f"weftrun -H node1,node3 -n 2 {RING}", env={"RIG_NODES": 3}, status=1)
    assert re.fullmatch(r"weftrun: node3: .*Connection refused\n", result.stderr)
