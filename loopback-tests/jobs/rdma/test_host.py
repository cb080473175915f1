"""libfabric's software providers, and both plugins on a host that has no RDMA device."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import HOSTS, ISOLATED, PLUGINS, need, need_root, peer, program, run
from jobs.kit.kit import variant

SCENARIO = program("jobs/rdma/scenario")
PUPPET = program("jobs/faults/puppet")
FABRIC = "WEFT_TRANSPORT_LIBFABRIC_"
RELEASES = ["system", "2.x"]
PROVIDERS = ["tcp;ofi_rxm", "net", "shm"]


def settings(release, provider):
    chosen = {"WEFT_TRANSPORT": "libfabric", FABRIC + "PROVIDER": provider}
    if release == "2.x":
        chosen[FABRIC + "LIBRARY"] = peer("libfabric") / "lib/libfabric.so.1"
        # In 2.x, net has become the tcp provider's own reliable-datagram endpoint.
        chosen[FABRIC + "PROVIDER"] = "tcp" if provider == "net" else provider
    return chosen


def isolated(*command, **options):
    """With a /dev/shm of its own too, since the shm provider leaves files when a rank is killed."""
    need_root()
    own_shm = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs shm /dev/shm && exec "$@"', "sh"]
    return run(*ISOLATED, *own_shm, *command, **options)


def on_two_hosts(*command, **options):
    need_root()
    launch = 'WEFT_LAUNCH_AGENT=$RIG_RSH exec weftrun -H "$RIG_HOSTS" -n 2 "$@"'
    return run(*HOSTS, "sh", "-c", launch, "sh", *command, **options)


@pytest.fixture(scope="module")
def conformance():
    """Runs them side by side: most of the time goes in the sleeps of loading libfabric."""
    command = [
        "weft-conform",
        "--quick",
        "--json",
        "--timeout=6",
        PLUGINS / "weft_transport_libfabric.so",
    ]
    with ThreadPoolExecutor(6) as pool:
        return {
            (release, provider): pool.submit(
                isolated, *command, env=settings(release, provider), timeout=400
            )
            for release in RELEASES
            for provider in PROVIDERS
        }


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("release", RELEASES)
def test_libfabric_conforms(conformance, release, provider):
    report = json.loads(conformance[release, provider].result().stdout)
    passed = {rule["id"] for rule in report["rules"] if rule["result"] == "passed"}
    assert {"T-ORDER", "T-DEATH", "T-BULK-DATA", "P-SIGNALS"} <= passed
    assert ({"R-DATA", "R-BOUNDS", "R-WITHDRAW"} <= passed) == (provider != "shm")
    assert ("R-ATOMIC" in passed) == (provider == "tcp;ofi_rxm")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("release", RELEASES)
def test_a_job_runs_over_libfabric_and_keeps_its_signal_handlers(release, provider):
    command = ["weftrun", "--oversubscribe", "-n", 3, SCENARIO, "exchange", "large", "remap", "fork"]
    result = isolated(*command, env=settings(release, provider))
    assert "over libfabric" in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize("release", RELEASES)
def test_libfabric_crosses_hosts(release):
    result = on_two_hosts(SCENARIO, "exchange", "large", env=settings(release, "tcp;ofi_rxm"))
    assert "over libfabric" in result.stdout


@pytest.mark.parametrize(("windows", "carried"), [("tested", True), ("never", False)])
def test_a_window_needs_no_long_message_if_the_provider_carries_it(tmp_path, windows, carried):
    _, env = variant(tmp_path, "transport_libfabric", "crashes-on-long-messages")
    env |= {"WEFT_TRANSPORT": "libfabric", "WEFT_PLUGIN_PATH": tmp_path, FABRIC + "WINDOWS": windows}
    result = isolated("weftrun", "-n", 2, SCENARIO, "window", env=env, status=None)
    assert ("over libfabric" if carried else "SIGSEGV") in result.stdout + result.stderr


@pytest.mark.parametrize(("release", "provider"), [("system", "tcp;ofi_rxm"), ("2.x", "net")])
def test_the_tests_of_windows_pass_over_libfabric(release, provider):
    command = ["weftrun", "-n", 2, program("jobs/core/messages"), "--gtest_filter=*Window*"]
    env = settings(release, provider) | {"WEFT_WINDOW_SHARED_MEMORY": 0}
    assert re.search(r"PASSED +\] [1-9]", isolated(*command, env=env, timeout=200).stdout)


@pytest.mark.parametrize("release", RELEASES)
def test_the_provider_does_the_atomics_of_counters_between_hosts(release):
    result = on_two_hosts(SCENARIO, "counters", "window", env=settings(release, "tcp;ofi_rxm"))
    assert "over libfabric" in result.stdout


def test_windows_go_in_messages_over_a_provider_that_checks_no_keys():
    env = settings("system", "shm") | {"WEFT_LOG": "libfabric=info"}
    result = isolated("weftrun", "-n", 2, SCENARIO, "window", env=env)
    assert "carries windows in messages: shm:shm is ruled out" in result.stderr


def test_a_job_that_does_not_ask_loads_no_rdma_library():
    need(not any(Path("/sys/class/infiniband").glob("*")), "a host without RDMA devices")
    assert isolated("weftrun", "-n", 2, SCENARIO, "exchange").stdout == "over sm\n"
    result = on_two_hosts(SCENARIO, "exchange")
    assert (result.stdout, result.stderr) == ("over tcp\n", "")


@pytest.mark.parametrize(
    ("plugin", "variables", "reason"),
    [
        ("openib", {}, "this host has no RDMA device"),
        ("openib", {"WEFT_TRANSPORT_OPENIB_DEVICES": "mlx5_0:x"}, "DEVICES has 'mlx5_0:x'"),
        ("openib", {"WEFT_TRANSPORT_OPENIB_PKEY": "8001"}, "such as 0x8001"),
        ("libfabric", {FABRIC + "PROVIDER": "nonesuch"}, "has no provider nonesuch"),
        ("libfabric", {FABRIC + "PROVIDER": "tcp", FABRIC + "DOMAINS": "x0"}, "has no domain x0"),
        ("libfabric", {FABRIC + "LIBRARY": "/absent.so"}, "/absent.so: cannot open"),
    ],
)
def test_a_transport_that_cannot_serve_says_why(plugin, variables, reason):
    need(not any(Path("/sys/class/infiniband").glob("*")), "a host without RDMA devices")
    env = {"WEFT_TRANSPORT": plugin} | variables
    result = isolated("weftrun", "-n", 2, SCENARIO, "exchange", env=env, status=None)
    assert result.returncode != 0
    assert reason in result.stderr


def test_a_peer_with_another_release_of_libfabric_gets_the_next_transport():
    newer = f"{FABRIC}LIBRARY={peer('libfabric')}/lib/libfabric.so.1"
    ranks = ["-n", 1, SCENARIO, "exchange", ":", "-n", 1, "env", newer, SCENARIO, "exchange"]
    env = {"WEFT_TRANSPORT": "libfabric,tcp", FABRIC + "PROVIDER": "shm"}
    assert "over tcp" in isolated("weftrun", *ranks, env=env).stdout


@pytest.mark.parametrize("provider", ["tcp;ofi_rxm", "net"])
def test_libfabric_tells_a_dead_peer_on_another_host_from_a_stopped_one(provider):
    need_root()
    launch = 'WEFT_LAUNCH_AGENT=$RIG_RSH exec weft-conform --hosts "$RIG_HOSTS" "$@"'
    rules = ["--timeout=6", "--filter=T-DEATH,T-PATIENT", PLUGINS / "weft_transport_libfabric.so"]
    env = settings("system", provider) | {FABRIC + "TIMEOUT": 1}
    result = run(*HOSTS, "sh", "-c", launch, "sh", *rules, env=env, timeout=200)
    assert "2 passed" in result.stdout


@pytest.mark.parametrize("provider", ["tcp;ofi_rxm", "net"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_send_over_a_dead_link_fails_once_the_kernel_gives_up(release, provider):
    cut = "0 sh echo 2 >/proc/sys/net/ipv4/tcp_retries2; tc qdisc add dev eth0 root pfifo limit 0"
    steps = ["* ring 8", "1 sleep 100000", cut, "0 ssend 1 8"]
    env = settings(release, provider) | {FABRIC + "TIMEOUT": 1, "WEFT_FAILOVER_TIMEOUT": 2}
    result = on_two_hosts(PUPPET, *steps, env=env, status=3)
    assert re.search(r"0 failed in ssend .* rank 1 on node2 has died or is cut off", result.stdout)


@pytest.mark.parametrize("provider", ["tcp;ofi_rxm", "net"])
@pytest.mark.parametrize("release", RELEASES)
def test_strangers_at_a_providers_port_neither_harm_nor_stall_a_job(tmp_path, release, provider):
    go = tmp_path / "go"
    visit = f"1 sh {sys.executable} {Path(__file__).with_name('strangers.py')} $PPID {go} &"
    steps = [visit, f"* progress {go}", "* mesh 8", "* mesh 1000000", "0 via 1"]
    result = isolated("weftrun", "-n", 2, PUPPET, *steps, env=settings(release, provider))
    assert sorted(result.stdout.splitlines()) == ["0 reaches 1 via libfabric", "1060 strangers"]


@pytest.mark.parametrize(("release", "provider"), [("system", "tcp;ofi_rxm"), ("2.x", "net")])
def test_a_link_that_failed_at_one_end_can_be_dialled_again(release, provider):
    command = [program("jobs/rdma/relink"), PLUGINS / "weft_transport_libfabric.so"]
    result = isolated(*command, env=settings(release, provider) | {FABRIC + "TIMEOUT": 1}, timeout=200)
    assert result.stdout == "dialled again\nthe other end noticed\nthe buffer stayed untouched\n"


def test_libfabric_offers_itself_for_its_own_hardware_only_between_hosts():
    slingshot = 'mount -t tmpfs tmpfs /sys/class && mkdir -p /sys/class/cxi/cxi0 && exec "$@"'
    command = ["sh", "-c", slingshot, "sh", "weftrun", "-n", 2, SCENARIO, "exchange"]
    assert "loaded libfabric" not in isolated(*command).stdout
    result = isolated(*command, env={"WEFT_HOST_ID": "a", "WEFT_REPORT": 1})
    assert "has no provider cxi" in result.stderr


def test_libfabric_declines_a_provider_whose_file_is_too_large_for_the_limit():
    env = settings("system", "shm") | {"WEFT_TRANSPORT": "libfabric,tcp"}
    command = ["weftrun", "-n", 2, "prlimit", "--fsize=1024000", PUPPET, "* mesh 8", "0 via 1"]
    assert "0 reaches 1 via tcp" in isolated(*command, env=env).stdout
