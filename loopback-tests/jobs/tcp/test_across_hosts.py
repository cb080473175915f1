"""tcp between emulated hosts whose networks are as untidy as real ones."""

import re

import pytest
from harness import HOSTS, need_program, need_root, program, run

PUPPET = program("jobs/faults/puppet")
BIG = 1 << 20
LOG = {"WEFT_LOG": "tcp=info"}

# For a scenario's set-up. Host i has 10.77.0.i on eth0.
TOOLS = """
on() { local host=$1; shift; $RIG_RSH "$host" "$*"; }
each() { for i in $(seq "$RIG_NODES"); do on "node$i" "i=$i; $*"; done; }
cable() { # NAME HOST ADDRESS HOST ADDRESS
    ip link add "$1" netns "$2" type veth peer name "$1" netns "$4"
    on "$2" "ip address add $3 dev $1; ip link set $1 up"
    on "$4" "ip address add $5 dev $1; ip link set $1 up"
}
dead_end() { # NAME HOST ADDRESS: an interface that looks well and leads nowhere
    on "$2" "ip link add $1 up type veth peer name $1-end; ip link set $1-end up"
    on "$2" "ip address add $3 dev $1"
}
"""


def cluster(setup, *steps, hosts="node1,node2", env=None, options=(), **more):
    need_root()
    script = f'{TOOLS}\n{setup}\nexec weftrun --launch-agent "$RIG_RSH" "$@"'
    ranks = sum(int(host.partition(":")[2] or 1) for host in hosts.split(","))
    env = {"RIG_NODES": hosts.count(",") + 1} | (env or {})
    command = ["--host", hosts, "-n", ranks, *options, PUPPET, *steps]
    return run(*HOSTS, "bash", "-ec", script, "-", *command, env=env, timeout=120, **more)


def peers_of(rank, result):
    """The addresses, without ports, to which a rank logged a connection."""
    return set(re.findall(rf"rank {rank}\b.*tcp: connected to rank \d+ at (\S+):\d+", result.stderr))


def rank_0_dials(tmp_path):
    """Steps in which rank 0 dials rank 1, and nobody dials back."""
    sent = tmp_path / "sent"
    return ["0 send 1 8", f"0 touch {sent}", f"^0 progress {sent}", "1 recv 0 8"]


@pytest.mark.parametrize("kind", ["bridge", "veth peer name other"])
def test_the_same_address_on_every_host_is_passed_over_under_any_name(kind):
    setup = f"""each 'ip link add net$i up type {kind}; ip link set other up 2>/dev/null
        ip address add 10.1.0.1/16 dev net$i'"""
    # The same ports on both hosts, so that a dial to 10.1.0.1 would find a rank.
    env = LOG | {"WEFT_TRANSPORT": "tcp", "WEFT_TRANSPORT_TCP_PORTS": "20000-20003"}
    result = cluster(setup, "* ring 8", f"* mesh {BIG}", hosts="node1:2,node2:2", env=env)
    assert peers_of(0, result) == {"127.0.0.1", "10.77.0.2"}
    assert peers_of(3, result) == {"127.0.0.1", "10.77.0.1"}


def test_a_dead_interface_listed_first_does_not_hold_up_the_next(tmp_path):
    setup = "dead_end dead node1 10.1.0.1/24; dead_end dead node2 10.1.0.2/24"
    env = LOG | {"WEFT_TRANSPORT_TCP_CONNECT_TIMEOUT": 120}
    # With a fixed neighbour, not even ARP fails.
    setup += "; on node1 ip neighbour add 10.1.0.2 lladdr 02:00:00:00:00:01 dev dead"
    result = cluster(setup, *rank_0_dials(tmp_path), f"* 3x ring {8 * BIG}", env=env)
    assert re.search(r"listening on 127.0.0.1:\d+, 10.1.0.2:\d+, 10.77.0.2", result.stderr)
    assert peers_of(0, result) == {"10.77.0.2"}


@pytest.mark.parametrize("names", ["127.0.1.1 node1 node2", ""])
def test_host_names_need_not_resolve(names):
    result = cluster(f"echo {names} > /run/rig/hosts", f"* ring {BIG}", env=LOG)
    assert peers_of(0, result) == {"10.77.0.2"}


ADD_V6 = "ip address add fd77::$i/64 dev eth0 nodad"
NO_V4 = "ip -4 address flush dev eth0; ip -4 address flush dev lo"
NO_V6 = "echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6"


@pytest.mark.parametrize(
    ("setup", "remote", "loopback"),
    [
        (f"each '{NO_V6}'", "10.77.0.2", "127.0.0.1"),
        (f"each '{ADD_V6}; {NO_V4}'", "[fd77::2]", "[::1]"),
        (f"each '{ADD_V6}'", "10.77.0.2", "127.0.0.1"),
        (f"each '{ADD_V6}'; on node1 '{NO_V4}'", "[fd77::2]", "[::1]"),
        (f"each '{ADD_V6}'; on node1 '{NO_V6}'", "10.77.0.2", "127.0.0.1"),
    ],
    ids=["ipv4", "ipv6", "dual", "ipv6-and-dual", "ipv4-and-dual"],
)
def test_either_family_of_addresses_will_do(setup, remote, loopback):
    env = LOG | {"WEFT_TRANSPORT": "tcp"}
    result = cluster(setup, f"* mesh {BIG}", hosts="node1:2,node2", env=env)
    # On a busy machine, a dual-stack peer's second address may win.
    assert peers_of(0, result) - {loopback} in ({remote}, {"[fd77::2]"})
    assert loopback in peers_of(0, result)


# Rank 1 offers 10.1.0.2 first, but from node1 that address leads to node3, on the same port.
CROSSED_WIRES = "dead_end net node2 10.1.0.2/24; cable net node1 10.1.0.1/24 node3 10.1.0.2/24"
ONE_PORT = LOG | {"WEFT_TRANSPORT_TCP_PORTS": 20000, "WEFT_TRANSPORT_TCP_RAILS": 1}


def test_an_address_that_leads_to_the_wrong_rank_is_left_for_the_next(tmp_path):
    steps = [*rank_0_dials(tmp_path), "* ring 8"]
    result = cluster(CROSSED_WIRES, *steps, hosts="node1,node2,node3", env=ONE_PORT)
    assert "connected to rank 1 at 10.77.0.2:20000" in result.stderr
    assert "connected to rank 1 at 10.1.0.2" not in result.stderr


def test_the_wrong_rank_at_the_only_address_is_an_error_with_both_names(tmp_path):
    env = ONE_PORT | {"WEFT_TRANSPORT_TCP_IF_INCLUDE": "net", "WEFT_LOG": ""}
    steps = rank_0_dials(tmp_path)
    result = cluster(CROSSED_WIRES, *steps, hosts="node1,node2,node3", env=env, status=3)
    assert re.search(r"(?s)reach rank 1.*10.1.0.2:20000 answered as rank 2", result.stdout)


def test_an_unreachable_peer_is_given_up_with_what_each_address_did(tmp_path):
    need_program("nft")
    setup = """dead_end far node2 10.200.0.2/24; cable net node1 10.1.0.1/24 node2 10.1.0.2/24
        on node2 "nft 'add table ip f; add chain ip f in { type filter hook input priority 0; }
            add rule ip f in iifname eth0 drop; add rule ip f in ip protocol tcp reject with tcp reset'"
    """
    env = {"WEFT_TRANSPORT_TCP_CONNECT_TIMEOUT": 1, "WEFT_TRANSPORT_TCP_RAILS": 1}
    said = cluster(setup, *rank_0_dials(tmp_path), env=env, status=3).stdout
    assert re.search(r"10.1.0.2:\d+ refused the connection", said)
    assert re.search(r"10.77.0.2:\d+ did not answer in 1 s", said)
    assert re.search(r"10.200.0.2:\d+ cannot be reached: network is unreachable", said)


def test_interfaces_are_chosen_by_name_or_subnet():
    setup = "cable net node1 10.99.0.1/24 node2 10.99.0.2/24"
    for name, value in [("INCLUDE", " NET "), ("INCLUDE", "10.99.0.0/16"), ("EXCLUDE", "eth*")]:
        env = LOG | {f"WEFT_TRANSPORT_TCP_IF_{name}": value}
        assert peers_of(0, cluster(setup, f"* ring {BIG}", env=env)) == {"10.99.0.2"}

    result = cluster("", env={"WEFT_TRANSPORT_TCP_IF_INCLUDE": "ib0"}, status=3)
    assert re.search(r"IF_INCLUDE selects none .* eth0 10.77.0.\d/24", result.stdout)


def test_a_large_message_is_striped_evenly_over_two_limited_links():
    setup = """cable eth1 node1 10.78.0.1/24 node2 10.78.0.2/24
        on node1 tc qdisc add dev eth1 root tbf rate "$RIG_RATE" burst 128kb latency 50ms"""
    steps = [f"0 send 1 {64 * BIG}", f"1 recv 0 {64 * BIG}", "* barrier", "0 sh cat /proc/net/dev"]
    counters = cluster(setup, *steps, env={"RIG_RATE": "400mbit"}).stdout
    sent = [int(line.split()[9]) for line in counters.splitlines() if "eth" in line]
    assert len(sent) == 2
    assert 64 * BIG < sum(sent) < 72 * BIG
    assert sum(sent) / max(sent) > 1.7  # The busier link sets the time.


IMPATIENT = {"WEFT_TRANSPORT_TCP_CONNECT_TIMEOUT": 1, "WEFT_TRANSPORT_TCP_SILENCE_TIMEOUT": 2}


def test_peers_that_compute_or_are_stopped_outlast_every_timeout():
    # Rank 1 has not made its first call; 2 is stopped with its window closed; 3 is stopped and idle.
    steps = [
        "0 send 2 8",
        "0 send 3 8",
        "2,3 recv 0 8",
        f"2 irecv 0 {64 * BIG}",
        "2 send 0 8",
        "0 recv 2 8",
        f"0 isend 2 {64 * BIG}",
        "0 send 2 8 1",
        "2 recv 0 8 1",
        "2,3 sh (sleep 6; kill -CONT $PPID) & kill -STOP $PPID",
        "1 sleep 6000",
        "0 irecv 3 8",
        "0 send 1 8",
        "1 recv 0 8",
        "3 send 0 8",
        "* wait",
    ]
    cluster("", *steps, hosts="node1,node2:3", env=IMPATIENT)


def test_a_host_that_goes_silent_is_reported_in_the_time_set(tmp_path):
    need_program("nft")
    cut, done = tmp_path / "cut", [tmp_path / f"done{rank}" for rank in range(3)]
    chain = "add chain ip f on_{0} {{ type filter hook {0} priority 0; policy drop; }}"
    drop = f"nft 'add table ip f; {chain.format('input')}; {chain.format('output')}'"
    # Rank 0 is idle, rank 1 has data in flight, and rank 2 is dialling a peer that has not answered.
    steps = [
        "0,1 send 3 8",
        "3 recv 0 8",
        "3 recv 1 8",
        f"3 touch {tmp_path}/computing",
        f"2 compute {tmp_path}/computing",
        "2 isend 3 8",
        f"2 touch {tmp_path}/dialled",
        f"3 compute {tmp_path}/dialled",
        f"3 sh {drop}; touch {cut}",
        f"0,1,2 progress {cut}",
        "0 try recv 3 8",
        "1 try ssend 3 8",
        "2 try wait",
        *(f"{rank} touch {file}" for rank, file in enumerate(done)),
        *(f"* compute {file}" for file in done),
        "* exit 9",
    ]
    env = IMPATIENT | {"WEFT_PROGRESS_THREAD": 0}  # Or rank 3 would answer while it computes.
    said = cluster("", *steps, hosts="node1:3,node2", env=env, status=9).stdout
    for rank in (0, 1):
        assert re.search(rf"{rank} failed in .*rank 3.*10.77.0.2:\d+ has been silent for 2 s", said)
    assert re.search(r"(?s)2 failed in wait.*rank 3", said)


def test_the_hang_report_blames_the_network_for_a_dial_that_is_dropped(tmp_path):
    need_program("nft")
    rules = "table inet t { chain i { type filter hook input priority 0; policy drop; }; }"
    setup = f"""each "nft '{rules}'"
        await() {{ for _ in $(seq 600); do grep -q "$1" log && break; sleep 0.1; done; }}
        exec 2>log
        (await 'connecting to rank 0'; await 'connecting to rank 1'; kill -USR1 $$
         await 'what the ranks are doing'; kill $$) &"""
    env = {"WEFT_TRANSPORT_TCP_CONNECT_TIMEOUT": 100, "WEFT_HANG_SECONDS": 1}
    cluster(setup, "0 ssend 1 8", "1 recv 0 8", env=env, cwd=tmp_path, status=143)
    said = (tmp_path / "log").read_text()
    assert re.search(r"rank 0 is still connecting over tcp to rank 1 \(node2.*check the network", said)
    assert re.search(r"rank 0 on node1 .* is still connecting to rank 1 on node2 over tcp", said)
    assert "deadlock" not in said
