"""The hier modex, with ranks started by hand as in containers, and under weftrun."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from harness import job, run
from jobs.modex.launchers import RING, RSH, check_ring_by_host, on_hosts, ring_of

KEY = "0123456789abcdef"


def rank_on(host, rank, size, *words, root="node1:7000", **settings):
    """A line of shell that starts one rank in the background."""
    settings = {"RANK": rank, "SIZE": size, "ROOT": root, "KEY": KEY} | settings
    variables = [f"WEFT_MODEX_HIER_{name}={value}" for name, value in settings.items()]
    command = shlex.join(["exec", "env", "WEFT_LOG=hier=debug", *variables, *map(str, (RING, *words))])
    return shlex.join([RSH, f"node{host}", command]) + " &"


def by_hand(hosts, *words, before="", **settings):
    """Runs a rank on each of `hosts`, starting rank 0 last. None stands for one that never starts."""
    lines = [
        rank_on(h, r, len(hosts), *words, **settings) for r, h in enumerate(hosts) if h is not None
    ]
    script = "\n".join([before, *reversed(lines), "wait"])
    return on_hosts("sh", "-ec", script, env={"RIG_NODES": max(2, *filter(None, hosts))})


def test_ring_on_two_hosts_reaches_each_rank_not_its_neighbour(tmp_path):
    options = ["--mca", "grpcomm", "hier", "--mca", "btl", "self,tcp", "--launch-agent", RSH]
    variables = {"WEFT_REPORT": 1, "WEFT_MODEX_HIER_DIRECTORY": tmp_path}
    result = on_hosts("weftrun", *options, "--host", "node1:2,node2:2", "-n", 4, RING, env=variables)
    assert ring_of(result.stdout, 4) == [(host, 0, "tcp") for host in ["node1"] * 2 + ["node2"] * 2]
    assert re.search(r"modex\W+hier", result.stderr)
    assert not list(tmp_path.iterdir())


def test_one_host_under_weftrun_needs_no_directory():
    ring_of(job(5, RING, env={"WEFT_MODEX": "hier", "HOME": "/absent"}).stdout, 5)


@pytest.mark.parametrize("hosts", [[1, 1, 2, 2], [1, 2, 3, 1, 2, 3], [1, 2, 2, 2, 2, 2, 3]])
def test_ranks_started_by_hand_find_a_leader_on_each_host(hosts):
    result = by_hand(hosts)
    check_ring_by_host(result.stdout, len(hosts))
    leaders = [int(rank) for rank in re.findall(r"rank (\d+) leads its host", result.stderr)]
    assert sorted(hosts[rank] for rank in [0, *leaders]) == sorted(set(hosts))
    leaves = re.findall(r"rank (\d+) is a leaf under rank (\d+)", result.stderr)
    assert len(leaves) == len(hosts) - len(set(hosts))
    assert all(hosts[int(leaf)] == hosts[int(leader)] for leaf, leader in leaves)


def test_leaders_form_a_tree():
    result = by_hand([1, 2, 3, 4, 5, 6, 7] * 2, FANOUT=2)
    check_ring_by_host(result.stdout, 14)
    parents = re.findall(r"leads its host under rank (\d+)", result.stderr)
    assert [parents.count(parent) for parent in set(parents)] == [2, 2, 2]


@pytest.mark.parametrize("dead", range(6))
def test_a_dead_rank_fails_the_fence_on_every_other(dead):
    result = by_hand([1, 1, 2, 2, 3, 3], "die", dead, FANOUT=1)
    assert len(re.findall(rf"^ring: .*rank {dead}\b", result.stderr, re.MULTILINE)) == 5, result.stderr


def test_ranks_that_never_come_are_named():
    result = on_hosts("sh", "-c", rank_on(1, 0, 4, TIMEOUT=1) + "wait")
    assert "ranks 1-3 did not join in 1 s (WEFT_MODEX_HIER_TIMEOUT)" in result.stderr


def test_an_absent_root_is_an_error_that_names_its_address():
    errors = by_hand([None, 2, 2], TIMEOUT=1).stderr
    assert errors.count("rank 0 was not reached in 1 s") == 2


def test_a_rank_with_another_key_is_refused_and_the_job_goes_on():
    impostor = rank_on(2, 1, 2, KEY="x" * 16).rstrip("&")
    result = on_hosts("sh", "-c", "\n".join([rank_on(1, 0, 2), impostor, rank_on(2, 1, 2), "wait"]))
    assert "has another WEFT_MODEX_HIER_KEY" in result.stderr
    ring_of(result.stdout, 2)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([(1, 4)], "rank 1 has a job size of 4, and rank 0 of 3"),
        ([(1, 3)] * 2, "two processes are rank 1"),
    ],
)
def test_ranks_that_disagree_all_say_so(others, message):
    lines = [rank_on(1, 0, 3), *(rank_on(2, rank, size) for rank, size in others), "wait"]
    assert on_hosts("sh", "-c", "\n".join(lines)).stderr.count(message) == 1 + len(others)


def test_strangers_neither_join_nor_stall_a_job():
    result = on_hosts(sys.executable, Path(__file__).with_name("strangers.py"), RING)
    check_ring_by_host(result.stdout, 4)


def test_a_shared_bridge_address_and_a_dead_interface_are_passed_over(tmp_path):
    before = f"""
        for host in node1 node2; do
            {RSH} $host 'ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0'
        done
        {RSH} node1 'ip link add dead up type bridge; ip address add 10.77.0.99/32 dev dead'
        {RSH} node2 'ip neighbour add 10.77.0.99 lladdr 02:00:00:00:00:99 dev eth0'
    """
    check_ring_by_host(by_hand([1, 1, 2, 2], before=before, root="", DIRECTORY=tmp_path).stdout, 4)


def test_hosts_with_only_ipv6():
    change = "ip address flush dev eth0; ip address add fd00::{}/64 dev eth0 nodad"
    before = "\n".join(f"{RSH} node{host} '{change.format(host)}'" for host in [1, 2, 3])
    check_ring_by_host(by_hand([1, 2, 3], before=before, root="[fd00::1]:7000", FANOUT=1).stdout, 3)


def test_the_file_is_private_and_one_that_a_killed_job_left_is_replaced(tmp_path):
    first = rank_on(1, 0, 3, root="", DIRECTORY=tmp_path)
    before = f"""{first}
        for _ in $(seq 6000); do
            ls -A {tmp_path} | grep -qx '.weft-hier-[0-9a-f]*' && break
            sleep 0.01
        done
        kill -KILL $!; wait
        stat -c 'mode %a' {tmp_path}/.weft-*
    """
    result = by_hand([1, 2, 2], before=before, root="", DIRECTORY=tmp_path)
    assert "mode 600" in result.stdout
    ring_of(result.stdout, 3)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"RANK": 2}, 'WEFT_MODEX_HIER_RANK is "2", and must be a number from 0 to 1'),
        ({"SIZE": "two"}, 'WEFT_MODEX_HIER_SIZE is "two"'),
        ({"SIZE": 2**31}, "must be a number from 1 to 16777216"),
        ({"KEY": ""}, "WEFT_MODEX_HIER_KEY is not set"),
        ({"KEY": "short"}, "16 characters or more"),
        ({"ROOT": "node1"}, "must be HOST:PORT"),
        ({"ROOT": "fd00::1"}, "must be HOST:PORT"),
        ({"ROOT": "node1:70000"}, "from 1 to 65535"),
        ({"ROOT": "", "RANK": 1, "DIRECTORY": "/absent"}, "cannot open the directory /absent"),
    ],
)
def test_bad_settings_are_named(settings, message):
    settings = {"RANK": 0, "SIZE": 2, "ROOT": "localhost", "KEY": KEY} | settings
    variables = {f"WEFT_MODEX_HIER_{name}": value for name, value in settings.items()}
    assert message in run(RING, env=variables, status=3).stderr
