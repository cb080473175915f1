"""libfabric's providers for hardware, as strict/fabric.cpp plays them over tcp."""

import os
import re
import resource

import pytest
from harness import PLUGINS, need, peer, program
from jobs.rdma.test_host import FABRIC, SCENARIO, isolated, on_two_hosts

LOCK_LIMIT = 8 << 20  # Systemd's default, under which a provider gets 128 receives.
OLD_KERNEL = ["setarch", "--uname-2.6"]


def strict(provider, **more):
    library = program("jobs/rdma/strict_fabric.so")
    env = {"WEFT_TRANSPORT": "libfabric", FABRIC + "LIBRARY": library, "STRICT_PROVIDER": provider}
    return env | more


def job(provider, *scenarios, prefix=(), ranks=2, status=0, **env):
    need(not 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < LOCK_LIMIT, "8 MiB under ulimit -l")
    command = ["prlimit", f"--memlock={LOCK_LIMIT}", "weftrun", "--oversubscribe", "-n", ranks]
    return isolated(*command, *prefix, SCENARIO, *scenarios, env=strict(provider, **env), status=status)


def noted(result, event, rank=0):
    return re.findall(rf"^strict {rank}: {event} ?(.*)$", result.stderr, re.M)


def within(script):
    """A prefix that runs a script first, which may mount over sysfs."""
    return ["unshare", "--mount", "sh", "-ec", script + '; exec "$@"', "sh"]


@pytest.mark.parametrize("provider", ["cxi", "efa", "opx"])
def test_messages_and_windows_keep_to_a_providers_modes(provider):
    scenarios = ["exchange", "large", "remap", "fork", "window"]
    result = job(provider, *scenarios, ranks=3, **{FABRIC + "WINDOWS": "always"})
    assert "over libfabric" in result.stdout
    assert noted(result, "register 524288"), "the window went in messages"
    assert noted(result, "completions") == ["0"]


@pytest.mark.parametrize("provider", ["cxi", "opx"])
def test_the_plugin_conforms_on_a_strict_provider(provider):
    rules = "--filter=T-SIZES,T-FLOOD,T-DISCONNECT,T-BULK-DATA"
    command = ["weft-conform", rules, PLUGINS / "weft_transport_libfabric.so"]
    assert "4 passed" in isolated(*command, env=strict(provider), timeout=200).stdout


@pytest.mark.parametrize("provider", ["cxi", "efa"])
def test_a_thousand_sends_of_one_buffer_register_it_once(provider):
    result = job(provider, "thousand")
    for rank in [0, 1]:
        assert (len(noted(result, "register 70000", rank)), noted(result, "register 69000", rank)) == (
            1,
            [],
        )


@pytest.mark.parametrize(
    ("prefix", "env"), [(OLD_KERNEL, {}), ([], {FABRIC + "CACHE_SIZE": 0})], ids=["old-kernel", "off"]
)
def test_without_a_cache_each_message_is_registered(prefix, env):
    assert len(noted(job("efa", "thousand", prefix=prefix, **env), "register 70000")) == 1000


def test_efa_is_asked_for_an_api_that_has_real_reads():
    result = job("efa", "exchange", STRICT_LIBRARY=peer("libfabric") / "lib/libfabric.so.1")
    assert "over libfabric" in result.stdout


def test_providers_get_patience_and_only_on_an_old_kernel_keep_pages_from_a_child():
    new, old = (job("cxi", prefix=prefix, ranks=1) for prefix in ([], OLD_KERNEL))
    assert noted(new, "FI_PSM3_CONN_TIMEOUT") == ["=600"]
    assert noted(new, "CXI_FORK_SAFE") == []
    assert noted(old, "CXI_FORK_SAFE") == ["=1", "_HP=1"]


@pytest.mark.parametrize(
    ("env", "survives"),
    [
        ({"FI_CXI_RX_MATCH_MODE": "hardware"}, True),
        ({FABRIC + "RECEIVE_DEPTH": 64}, True),
        ({FABRIC + "RECEIVE_DEPTH": 64, "FI_CXI_RX_MATCH_MODE": "hardware"}, False),
    ],
    ids=["enough-receives", "hybrid-matching", "neither"],
)
def test_a_burst_does_not_exhaust_slingshots_matching(tmp_path, env, survives):
    env = env | {FABRIC + "INJECT": "always", "WEFT_PROGRESS_THREAD": 0, "SENT": tmp_path / "sent"}
    result = job("cxi", "exchange", "burst", status=None, **env)
    assert ("over libfabric" if survives else "too many unexpected") in result.stdout + result.stderr


def test_a_provider_that_may_have_to_send_again_gets_no_inject_unasked():
    assert not noted(job("cxi", "exchange"), "inject")


@pytest.mark.parametrize(("networks", "transport"), [("11,90", "libfabric"), ("12,7", "tcp")])
def test_slingshot_joins_only_ranks_whose_first_virtual_network_is_the_same(networks, transport):
    ranks = ["-n", 1, SCENARIO, "exchange", ":", "-n", 1, "env", f"SLINGSHOT_VNIS={networks}", SCENARIO]
    env = strict("cxi", SLINGSHOT_VNIS="11,7", WEFT_TRANSPORT="libfabric,tcp")
    assert f"over {transport}" in isolated("weftrun", *ranks, "exchange", env=env).stdout


def test_ranks_spread_over_the_adapters_of_their_host():
    result = job("cxi", "exchange", ranks=4)
    assert [noted(result, "open", rank) for rank in range(4)] == [[f"nic{i}"] for i in range(4)]


def test_ranks_spread_over_the_near_adapters_alone():
    need(0 in os.sched_getaffinity(0), "CPU 0")
    script = """mount -t tmpfs tmpfs /sys/bus/pci/devices; cd /sys/bus/pci/devices
        for bus in 2 3; do mkdir 0abc:0$bus:00.0; echo 1 >0abc:0$bus:00.0/local_cpus; done"""
    result = job("cxi", "exchange", prefix=[*within(script), "taskset", 1])
    assert [noted(result, "open", rank) for rank in range(2)] == [["nic2"], ["nic3"]]


@pytest.mark.parametrize(
    ("drivers", "transport"),
    [("ionic", "libfabric"), ("cxgb4", "libfabric"), ("ionic mlx5_core", "tcp")],
)
def test_iwarp_or_an_adapter_with_no_shared_receive_queue_falls_to_rxm_and_injects(drivers, transport):
    script = f"""mount -t tmpfs tmpfs /sys/class; mkdir /sys/class/infiniband; cd /sys/class/infiniband
        for name in {drivers}; do
            mkdir -p $name/ports/1 $name/device/$name; ln -s $name $name/device/driver
            echo 4: ACTIVE >$name/ports/1/state
            [ $name != cxgb4 ] || echo 4: RNIC >$name/node_type
        done"""
    env = strict("verbs;ofi_rxm", WEFT_TRANSPORT="^openib")
    result = on_two_hosts(*within(script), SCENARIO, "exchange", env=env)
    assert f"over {transport}" in result.stdout
    assert bool(noted(result, "inject")) == (transport == "libfabric")
