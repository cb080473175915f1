"""Both plugins on real verbs, in a guest with two Soft-RoCE devices.

A boot is dear, so each test names a shell command, one boot runs those of all the selected tests, and
the test then looks at what its command printed. Traffic within one device bypasses the packet filter,
so a test of faults puts its ranks `apart`.
"""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import BUILD, PLUGINS, RIGS, as_builder, need, need_program, peer, program, run

PRELUDE = r"""
export WEFT_TRANSPORT=self,openib FI_UNIVERSE_SIZE=16
export WEFT_TRANSPORT_OPENIB_ACK_TIMEOUT=16 # Two seconds of retries.
export WEFT_TRANSPORT_OPENIB_RECEIVE_DEPTH=256 # An emulator takes long to pin more.
O=WEFT_TRANSPORT_OPENIB F=WEFT_TRANSPORT_LIBFABRIC
mount --bind /dev/null /proc/kallsyms # libfabric reads it twice, in search of GPU drivers.

job() { local ranks=$1; shift; weftrun --oversubscribe -n "$ranks" "$SCENARIO" "$@"; }
apart() { # Rank 0 on rxe0 and the others on rxe1, as two hosts.
    local ranks=$1; shift
    weftrun --timeout 100 --oversubscribe -n 1 env WEFT_HOST_ID=a ${O}_DEVICES=rxe0 "$SCENARIO" "$@" : \
        -n $((ranks - 1)) env WEFT_HOST_ID=b ${O}_DEVICES=rxe1 $OTHERS "$SCENARIO" "$@"
}
act() { SCENARIO=$PUPPET apart 2 "$@"; }
packets_seen() { # Waits until the filter has counted that many.
    for _ in $(seq 150); do
        (($(nft list ruleset | grep -Po 'packets \K\d+') < $1)) || break
        sleep 0.5
    done
}
pestered() { # COMMAND visits rank 0, whose pid is $PPID, before the ranks first talk.
    rm -f /tmp/go
    act "0 sh ($1; touch /tmp/go) &" '* progress /tmp/go' '* mesh 8' '* mesh 300000' '0 via 1'
}
conform() { # Each rule starts processes, so libfabric gets fewer providers to probe and buffers to pin.
    FI_PROVIDER=verbs,ofi_rxm FI_OFI_RXM_MSG_RX_SIZE=128 \
        weft-conform --quick --json --timeout 12 "${@:2}" "$PLUGINS/weft_transport_$1.so"
}
strict() { export ${O}_LIBRARY=$STRICT_VERBS STRICT_ADAPTERS="$*"; }
unlike() { # Two hosts that have these strict adapters.
    strict
    weftrun --timeout 100 --oversubscribe \
        -n 1 env WEFT_HOST_ID=a STRICT_ADAPTERS="$1" "$SCENARIO" "${@:3}" : \
        -n 1 env WEFT_HOST_ID=b STRICT_ADAPTERS="$2" "$SCENARIO" "${@:3}"
}
filter() { nft "table inet t { chain i { type filter hook input priority 0; $*; }; }"; }
DATAGRAMS='udp dport 4791 @th,64,8 0x64 @th,104,24 != 1'
packets() { cat /sys/class/infiniband/rxe[01]/ports/1/hw_counters/sent_pkts; }
unprivileged() { # With a limit on locked memory, in KiB. It may still read the build, wherever that is.
    ulimit -l "$1"; shift
    setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +dac_read_search \
        --ambient-caps +dac_read_search bash -c '"$@"' bash "$@"
}
export -f job
check() {
    local began=$SECONDS
    (set -e; eval "$2") >"$RESULTS/$1.out" 2>"$RESULTS/$1.err"
    echo $? >"$RESULTS/$1.status"
    echo "$1 $((SECONDS - began)) s"
    if [[ $2 == *filter* ]]; then nft flush ruleset; fi
}
"""

COMMANDS = {}


def in_guest(command):
    def register(test):
        COMMANDS[test.__name__] = command
        return test

    return register


@pytest.fixture(scope="module")
@as_builder()
def results(request):
    for name in ["qemu-system-x86_64", "busybox", "ibv_devinfo", "nft"]:
        need_program(name)
    need(Path("/etc/libibverbs.d/rxe.driver").exists(), "the package ibverbs-providers")
    folder = program("jobs/rdma/guest")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copy(RIGS / "with-hosts", folder)

    selected = [item.name for item in request.session.items if item.name in COMMANDS]
    for name in selected:
        (folder / f"{name}.sh").write_text(COMMANDS[name])
    script = PRELUDE + "".join(f'check {name} "$(<"$RESULTS/{name}.sh")"\n' for name in selected)
    env = {
        "RESULTS": folder,
        "PLUGINS": PLUGINS,
        "SCENARIO": program("jobs/rdma/scenario"),
        "STRANGER": program("jobs/rdma/stranger"),
        "RELINK": program("jobs/rdma/relink"),
        "STRICT_VERBS": program("jobs/rdma/strict_verbs.so"),
        "PUPPET": program("jobs/faults/puppet"),
        "SOAK": program("jobs/faults/soak"),
        "THREE_JOBS": program("jobs/spawn/three_jobs"),
        "NEWER": peer("libfabric") / "lib/libfabric.so.1",
        "RDMA_VM_TIMEOUT": 1700,
        "RDMA_VM_LOG": folder / "kernel.log",
    }
    # The guest sees the host's /tmp only through the current directory, which is slower to read.
    directory = BUILD if BUILD.is_relative_to("/tmp") else folder
    boot = run(
        RIGS / "rdma-vm", "bash", "-c", script, env=env, cwd=directory, status=None, timeout=1750
    )
    (folder / "times").write_text(boot.stdout)
    return folder, boot


@pytest.fixture
def guest(request, results):
    """What this test's command printed. It has to have succeeded."""
    folder, boot = results
    out, err, status = (folder / f"{request.node.name}.{kind}" for kind in ["out", "err", "status"])
    assert status.exists(), f"the guest did not get this far\n{boot.stdout}\n{boot.stderr}"
    result = SimpleNamespace(out=out.read_text(), err=err.read_text())
    assert status.read_text() == "0\n", f"{result.out}\n{result.err}"
    return result


def passed(report):
    rules = json.JSONDecoder().raw_decode(report)[0]["rules"]
    return {rule["id"] for rule in rules if rule["result"] == "passed"}


def counted(ruleset):
    return int(re.search(r"counter packets (\d+)", ruleset)[1])


# ---- Conformance ----


@in_guest("conform openib --device 0,1")
def test_openib_conforms(guest):
    assert {"T-CROSS", "T-DEATH", "T-WAKE", "T-BULK-BOUNDS"} <= passed(guest.out)
    assert {"R-DATA", "R-ATOMIC", "R-WITHDRAW", "R-PASSIVE", "R-WAKE"} <= passed(guest.out)


@in_guest("""export ${O}_CONNECT=rdmacm
    conform openib --device 0,1 --filter P-REOPEN,T-FANIN,T-CROSS,T-UNKNOWN,T-IDENTITY,T-SECRET \
        --filter T-DISCONNECT,T-RECONNECT,T-DEATH,T-PATIENT,T-QUIET""")
def test_rdmacm_makes_and_ends_links_by_the_rules(guest):
    assert len(passed(guest.out)) == 11


@in_guest("""filter "$DATAGRAMS numgen random mod 10 < 3 counter drop"
    conform openib --device 0,1 --filter T-FANIN,T-CROSS,T-UNKNOWN,T-SECRET,T-RECONNECT
    nft list ruleset""")
def test_udcm_connects_with_30_percent_of_datagrams_dropped(guest):
    assert len(passed(guest.out)) == 5
    assert counted(guest.out) > 0


@in_guest("export ${F}_PROVIDER='verbs;ofi_rxm'; conform libfabric")
def test_libfabric_conforms_on_verbs(guest):
    assert {"T-ORDER", "T-DEATH", "T-BULK-DATA", "R-DATA", "R-ATOMIC", "R-WITHDRAW"} <= passed(
        guest.out
    )


# Each rule spends seconds loading libfabric in an emulator, so the second version gets the data path.
@in_guest("""export ${F}_PROVIDER='verbs;ofi_rxm' ${F}_LIBRARY=$NEWER
    conform libfabric --filter 'T-SIZES,T-ORDER,T-FLOOD,T-DISCONNECT,T-DEATH,T-BULK-*'""")
def test_libfabric_2_conforms_on_verbs(guest):
    assert {"T-ORDER", "T-DEATH", "T-BULK-DATA"} <= passed(guest.out)


# ---- Jobs ----


@in_guest("export ${O}_DEVICES=rxe0; job 2 exchange pinning remap brk fork large")
def test_messages_survive_remapping_and_fork_and_pin_only_what_is_still_mapped(guest):
    assert guest.out == "over openib\nloaded libibverbs.so.1\n"


@in_guest("""export ${O}_SEND_DEPTH=8 ${O}_SEND_BUFFERS=16 ${O}_SERVICE_LEVEL=1 ${O}_RETRY_COUNT=5
    apart 3 exchange""")
def test_a_job_runs_with_the_shallowest_queues(guest):
    assert "over openib" in guest.out


@in_guest("export ${O}_CONNECT=rdmacm; apart 3 exchange")
def test_a_job_runs_over_rdmacm(guest):
    assert "over openib" in guest.out and "loaded librdmacm" in guest.out


@in_guest("""export WEFT_TRANSPORT=libfabric ${F}_PROVIDER=verbs WEFT_LOG=libfabric=debug
    job 2 pinning exchange remap brk fork""")
def test_a_job_runs_over_libfabric_on_verbs(guest):
    assert "over libfabric" in guest.out
    assert "instead of registering" not in guest.err


@in_guest("packets; job 2 large; packets")
def test_a_large_message_is_striped_over_both_devices(guest):
    before_0, before_1, after_0, after_1 = map(int, re.findall(r"^\d+$", guest.out, re.M))
    stripe = 512 * 1024 // 4096
    assert after_0 - before_0 >= stripe and after_1 - before_1 >= stripe


@in_guest("""export ${O}_RECEIVE_DEPTH=32 ${O}_DEVICES=rxe0; job 6 exchange slow-receiver
    cat /sys/class/infiniband/rxe0/ports/1/hw_counters/send_rnr_err""")
def test_a_slow_receiver_that_runs_out_of_buffers_breaks_no_connection(guest):
    assert "over openib" in guest.out
    assert int(guest.out.split()[-1]) > 0, "the shared receive queue never ran dry"


@in_guest("""ip link set eth1 mtu 1500; trap 'ip link set eth1 mtu 4200' EXIT
    filter 'udp dport 4791 ip6 dscp 26 counter'
    export WEFT_LOG=openib=info ${O}_GID_INDEX=0 ${O}_TRAFFIC_CLASS=104 ${O}_PKEY=0xffff
    apart 2 exchange
    nft list ruleset""")
def test_the_smaller_mtu_and_the_chosen_gid_and_traffic_class_are_used(guest):
    assert "over openib" in guest.out
    assert re.search(r"rxe0:1: GID fe80:.* MTU 4096", guest.err)
    assert re.search(r"rxe1:1: GID fe80:.* MTU 1024", guest.err)
    assert counted(guest.out) > 2 * 300000 // 1024


# Soft-RoCE devices are near no CPU, so this gives rxe1 the file that a PCI device has.
@in_guest(r"""unshare --mount bash -ec '
    device=/sys/devices/virtual/infiniband/rxe1
    mkdir /tmp/rxe1; mount --bind $device /tmp/rxe1; mount -t tmpfs tmpfs $device
    ln -s /tmp/rxe1/* $device; mkdir $device/device; echo 2 >$device/device/local_cpus
    WEFT_LOG=openib=info taskset 1 "$SCENARIO" 2>&1 | grep -om1 "rxe.:1: GID [^ ]*"
    WEFT_LOG=openib=info taskset 2 "$SCENARIO" 2>&1 | grep -om1 "rxe.:1: GID [^ ]*"'""")
def test_the_nearest_device_comes_first_with_its_routable_gid(guest):
    assert guest.out == "rxe0:1: GID 192.0.2.1\nrxe1:1: GID 192.0.2.2\n"


# ---- Hardware, as the strict library plays it ----


def noted(guest, event, rank=0):
    return re.findall(rf"^strict {rank}: {event} (.*)$", guest.err, re.M)


@in_guest("""strict mlx5_0,200,1,1; export STRICT_INLINE=32 ${O}_RELAXED_ORDERING=always
    job 2 thousand exchange window""")
def test_infiniband_with_little_inline_data_registers_a_buffer_once_for_a_thousand_sends(guest):
    assert "over openib" in guest.out
    for rank in [0, 1]:
        assert noted(guest, "register 70000", rank) == ["relaxed"]
        assert noted(guest, "register 69000", rank) == []
        assert noted(guest, "register 524288", rank) == ["in order"]  # The window.


@in_guest("unlike 'compute,200,1,1 storage,200,2,7' 'archive,200,2,7 compute,200,1,1' large")
def test_ports_pair_within_their_fabric_although_both_have_the_default_prefix(guest):
    assert "over openib" in guest.out
    assert set(noted(guest, "connect")) == {"compute class 0", "storage class 0"}
    assert "has not answered" not in guest.err


@in_guest("""export WEFT_TRANSPORT=openib,tcp ${O}_SILENCE_TIMEOUT=1
    unlike mlx5_0,200,1,1 mlx5_0,200,2,7 brk""")
def test_a_dial_to_a_port_with_another_subnet_manager_gives_way_to_the_next_transport(guest):
    assert "over tcp" in guest.out
    assert "did not answer within 1 s, and has another subnet manager" in guest.err


@in_guest("""strict; export ${O}_SILENCE_TIMEOUT=1
    weftrun --oversubscribe -n 1 env STRICT_ADAPTERS=mlx5_0,200,1,1 "$SCENARIO" brk : \
        -n 1 env STRICT_ADAPTERS=mlx5_0,200,2,1 "$SCENARIO" brk 2>/tmp/silence &
    for _ in $(seq 300); do ! grep -q answered /tmp/silence || break; sleep 0.2; done
    kill $!; wait; cat /tmp/silence""")
def test_a_dial_into_a_fabric_that_looks_the_same_warns_with_the_remedy(guest):
    assert re.search(r"rank 1 .* has not answered .* WEFT_TRANSPORT_OPENIB_DEVICES", guest.out)


@in_guest(r"""strict management,25 mlx5_{0..7},200; unset ${O}_RECEIVE_DEPTH
    unshare --mount bash -ec 'real=$(realpath /sys/class/infiniband/rxe0)
    mount -t tmpfs tmpfs /sys/class/infiniband; cd /sys/class/infiniband; ln -s "$real" .
    mkdir -p management/device mlx5_0/tc/1; echo 3 >management/device/local_cpus
    echo Global tclass=106 >mlx5_0/tc/1/traffic_class
    WEFT_LOG=openib=info job 2 brk'""")
def test_adapters_are_opened_once_and_a_near_slow_one_is_passed_over(guest):
    assert noted(guest, "open") == ["management"] + [f"mlx5_{i}" for i in range(8)]
    assert len(noted(guest, "receives")) == 8
    assert noted(guest, "connect") == ["mlx5_0 class 106"]


@in_guest("unset ${O}_RECEIVE_DEPTH; unlike mlx5_0,200,1,1 mlx5_0,200,1,1 counters")
def test_the_receive_queue_of_an_infiniband_job_across_hosts_grows_with_the_lock_limit(guest):
    assert noted(guest, "receives") == ["2048"]


@in_guest("export ${O}_DEVICES=rxe0 WEFT_LOG=openib=info; unprivileged 5120 job 2 crowded")
def test_the_cache_stays_under_the_lock_limit_and_gives_way_to_a_window(guest):
    assert "cannot lock" not in guest.err
    before, after = map(int, re.search(r"pinned (\d+) KiB, and (\d+)", guest.out).groups())
    assert after - before == 1536 - 3 * 256


# ---- Windows ----


@in_guest("apart 2 window freed-window counters stopped-counter")
def test_openib_serves_a_window_of_a_stopped_process_until_it_is_freed(guest):
    assert "over openib" in guest.out


@in_guest("""export WEFT_TRANSPORT=libfabric ${F}_PROVIDER=verbs FI_OFI_RXM_MSG_RX_SIZE=128
    apart 2 window counters freed-window stopped-window""")
def test_libfabric_serves_a_window_of_a_stopped_process_until_it_is_freed(guest):
    assert "over libfabric" in guest.out


@in_guest("""export WEFT_TRANSPORT=libfabric ${F}_PROVIDER=verbs FI_OFI_RXM_MSG_RX_SIZE=128
    FI_MR_CACHE_MONITOR=memhooks FI_MR_CACHE_MAX_COUNT=64 WEFT_LOG=libfabric=info job 2 window""")
def test_libfabric_grants_nothing_that_a_cache_would_keep_open(guest):
    assert "caches registrations, which would keep a freed window open" in guest.err


@in_guest("export ${O}_DEVICES=rxe0 WEFT_LOG=openib=info; unprivileged 3500 job 2 window")
def test_a_window_larger_than_the_lock_limit_goes_in_messages(guest):
    assert "carries a window in messages: cannot lock 512 KiB more" in guest.err


# ---- Peers met late ----


def transports(output):
    pairs = re.findall(r"^[abc] to [abc]: (\w+)$", output, re.M)
    assert len(pairs) == 6, output
    return set(pairs)


@in_guest('unset WEFT_TRANSPORT; WEFT_LOG=openib=info weftrun --oversubscribe -n 1 "$THREE_JOBS"')
def test_three_jobs_on_one_host_all_choose_sm_with_openib_loaded(guest):
    assert guest.err.count("rxe0:1: GID") == 3
    assert transports(guest.out) == {"sm"}


@in_guest('weftrun --oversubscribe -n 1 "$THREE_JOBS"')
def test_udcm_accepts_a_peer_of_a_job_that_it_does_not_know(guest):
    assert transports(guest.out) == {"openib"}


@in_guest("""unset WEFT_TRANSPORT; /run/rdma-vm/modprobe bridge
    "$RESULTS/with-hosts" sh -c 'WEFT_LAUNCH_AGENT=$RIG_RSH \
        weftrun -H node1:2,node2:1 -n 1 "$THREE_JOBS" node1 node2'""")
def test_three_jobs_on_two_hosts_use_openib_between_them(guest):
    assert transports(guest.out) == {"sm", "openib"}
    assert "a to b: sm" in guest.out and "c to b: openib" in guest.out


# ---- Faults ----


@in_guest("export WEFT_TRANSPORT=openib,tcp; OTHERS=${O}_CONNECT=rdmacm apart 2 exchange")
def test_ends_that_disagree_on_how_to_connect_both_take_the_next_transport(guest):
    assert "over tcp" in guest.out


@in_guest("""export WEFT_TRANSPORT=openib,tcp ${O}_CONNECT_TIMEOUT=1; filter "$DATAGRAMS drop"
    apart 2 remap""")
def test_a_dial_that_times_out_gives_way_to_the_next_transport(guest):
    assert "over tcp" in guest.out


@in_guest("export ${O}_DEVICES=rxe0 WEFT_LOG=openib=info; unprivileged 4096 job 2 large")
def test_a_message_larger_than_the_lock_limit_is_copied(guest):
    assert "over openib" in guest.out
    assert "copying instead: cannot lock 9216 KiB more under a limit of 4096 KiB" in guest.err


@in_guest("unprivileged 64 job 2 exchange && exit 1 || true")
def test_too_low_a_lock_limit_gives_limit_need_and_remedy(guest):
    assert "cannot lock 3120 KiB more under a limit of 64 KiB; raise `ulimit -l`" in guest.err


@in_guest("""export WEFT_TRANSPORT=libfabric ${F}_PROVIDER=verbs
    (export ${F}_LIBRARY=$NEWER; unprivileged 8192 job 2 exchange) && exit 1
    unprivileged 85760 job 2 large""")
def test_libfabric_gives_its_need_for_locked_memory_and_runs_in_just_that(guest):
    assert "cannot lock 85760 KiB under a limit of 8192 KiB; raise `ulimit -l`" in guest.err
    assert "over libfabric" in guest.out


@in_guest(r"""pestered 'set -- $(rdma resource show qp type UD pid $PPID); "$STRANGER" $4'""")
def test_strangers_at_udcm_are_turned_away_and_the_job_runs(guest):
    assert int(re.search(r"(\d+) answers", guest.out)[1]) > 0
    assert "0 reaches 1 via openib" in guest.out


@in_guest(r"""export ${O}_CONNECT=rdmacm
    pestered 'port=$(rdma resource show cm_id pid $PPID | grep -Po "src-addr [0-9.]*:\K\d+")
        ucmatose -s 192.0.2.1 -b 192.0.2.2 -p $port -c 50'""")
def test_strangers_at_rdmacm_are_turned_away_and_the_job_runs(guest):
    assert "RDMA_CM_EVENT_REJECTED, error: 28" in guest.out  # By the listener, not by the kernel.
    assert "0 reaches 1 via openib" in guest.out


@in_guest("""export ${F}_PROVIDER=verbs ${F}_TIMEOUT=1 FI_OFI_RXM_MSG_RX_SIZE=128 ${O}_ACK_TIMEOUT=14
    for plugin in openib libfabric; do "$RELINK" "$PLUGINS/weft_transport_$plugin.so"; done""")
def test_a_link_that_failed_at_one_end_can_be_dialled_again(guest):
    assert guest.out == "dialled again\nthe other end noticed\nthe buffer stayed untouched\n" * 2


@in_guest("""export CUT='nft add rule inet t i udp dport 4791 drop'; filter counter
    WEFT_FAILOVER_TIMEOUT=2 apart 2 exchange dead-link || [[ $? == 3 ]]""")
def test_a_send_over_a_dead_link_fails(guest):
    assert re.search(r"error after \d+ s: .*the peer has died or the network is broken", guest.out)


@in_guest("""export WEFT_TRANSPORT=self,openib,tcp; filter 'udp dport 4791 counter'
    rm -f /tmp/stop; SCENARIO=$SOAK apart 2 1000000000 1 /tmp/stop 2>/tmp/said &
    packets_seen 3000; nft add rule inet t i udp dport 4791 drop
    for _ in $(seq 150); do grep -q 'taken over' /tmp/said && break; sleep 0.5; done
    touch /tmp/stop; wait $! || true; cat /tmp/said""")
def test_tcp_takes_over_from_a_dead_link_with_no_wrong_byte(guest):
    assert re.search(r"openib rxe\d:1 has failed \(.*\); tcp \w+ has taken over", guest.out)
    assert "messages checked" in guest.out


@in_guest("""export ${O}_SILENCE_TIMEOUT=1 WEFT_FAILOVER=0; filter 'udp dport 4791 drop'
    for manager in udcm rdmacm; do
        { export ${O}_CONNECT=$manager; act '0 ssend 1 8' '1 sleep 100000' || true; } &
    done
    WEFT_TRANSPORT=openib,tcp act '* ring 8' '0 via 1'
    wait""")
def test_a_dial_over_a_dead_link_fails_or_takes_the_next_transport(guest):
    assert guest.out.count("not even the kernel at 192.0.2.2 answered within 1 s") == 2
    assert "0 reaches 1 via tcp" in guest.out


@in_guest("""filter 'udp dport 4791 @th,104,24 == 1 counter'
    { packets_seen 4; kill -CONT "$(</tmp/pid)"; } &
    act '1 sh echo $PPID >/tmp/pid; kill -STOP $PPID' '0 compute /tmp/pid' '* ring 8'
    nft list ruleset""")
def test_a_dial_waits_for_a_stopped_peer_whose_kernel_answers(guest):
    assert counted(guest.out) >= 4  # Two calls and their rejections.


# The last two, since the ports take a while to come back.
@in_guest("""export WEFT_FAILOVER=0; filter "$DATAGRAMS counter drop"
    { packets_seen 1; ip link set eth1 down; } &
    act '1 sleep 100000' '0 ssend 1 8' || [[ $? == 3 ]]""")
def test_a_dial_ends_on_the_event_that_its_port_went_down(guest):
    assert "rxe0:1: the port went down" in guest.out + guest.err


@in_guest("""ip link set eth1 down; export WEFT_TRANSPORT=openib,tcp
    job 2 exchange 2>&1; WEFT_REPORT=1 job 2""")
def test_with_the_ports_down_a_job_quietly_takes_the_next_transport(guest):
    assert guest.out.startswith("over tcp\n")
    assert "no usable port (rxe0:1 is down; rxe1:1 is down)" in guest.err
