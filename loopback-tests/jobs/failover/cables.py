"""Two emulated hosts with two networks, and a shell's words for what can go wrong with them."""

from harness import HOSTS, need_program, need_root, program, run

SOAK = program("jobs/faults/soak")
PAIR = ["-H", "node1,node2", "-n", 2]

# The script runs on the head node. Host i has 10.77.0.i on eth0, and 10.88.0.i on eth1.
TOOLS = r"""
on() { local host=$1; shift; $RIG_RSH "$host" "$*"; }
ip link add eth1 netns node1 type veth peer name eth1 netns node2
for i in 1 2; do on node$i "ip address add 10.88.0.$i/24 dev eth1; ip link set eth1 up"; done

filter() { # INTERFACE RULE: what node1 does with packets that cross it
    local rules="add table ip $1;" hook
    for hook in input output; do
        rules+="add chain ip $1 $hook { type filter hook $hook priority 0; };"
    done
    rules+="add rule ip $1 input iifname $1 $2; add rule ip $1 output oifname $1 $2"
    ip netns exec node1 nft "$rules"
}
unplug() { ip -n node2 link set "$1" down; }
drop() { filter "$1" drop; }
reset() { filter "$1" 'tcp flags & rst == 0 reject with tcp reset'; }
shrink() { filter "$1" 'meta length gt 300 drop'; }
thin() { filter "$1" 'numgen random mod 100 lt 30 drop'; }
mend() {
    ip -n node2 link set "$1" up
    ip netns exec node1 nft "add table ip $1; delete table ip $1"
}

sent() { ip netns exec node1 cat "/sys/class/net/$1/statistics/tx_bytes"; }
await() { # COMMAND...: until it holds, or the job has ended
    for _ in $(seq 1200); do "$@" && return; kill -0 "$job" || return 0; sleep 0.1; done
    echo "it never came true: $*" >&2
    exit 99
}
has_sent() { (($(sent "$1") > $2)); }
carries() { await has_sent "$1" $(($(sent "$1") + ${2:-4000000})); } # INTERFACE [BYTES]
told() { await grep -qs "^weft: between" "$TMPDIR/said"; }
start() { weftrun --launch-agent "$RIG_RSH" "$@" 2>"$TMPDIR/said" & job=$!; }
trap 'cat "$TMPDIR/said" >&2' EXIT
"""


def scenario(script, *arguments, env=None, timeout=240, **more):
    """The script calls `start` with its arguments, and its status is the job's."""
    need_root()
    need_program("nft")
    text = f"{TOOLS}\n{script}\nwait $job"
    return run(*HOSTS, "bash", "-ec", text, "-", *arguments, env=env, timeout=timeout, **more)


def under_traffic(folder, script, ranks, **more):
    stop = folder / "stop"
    result = scenario(
        f'start "$@"; carries eth0\n{script}\ntouch {stop}', *ranks, SOAK, 10**12, 1, stop, **more
    )
    assert "messages checked" in result.stdout
    return result


def notices(result):
    return [line for line in result.stderr.splitlines() if line.startswith("weft: between")]
