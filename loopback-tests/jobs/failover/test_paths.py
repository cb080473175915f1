"""A job goes on when the network between its hosts fails."""

import re

import pytest
from harness import program
from jobs.failover.cables import PAIR, SOAK, notices, scenario, under_traffic

PUPPET = program("jobs/faults/puppet")
FOUR = ["-H", "node1:2,node2:2", "-n", 4]


@pytest.mark.parametrize("fault", ["unplug", "drop", "reset", "shrink", "thin"])
def test_the_other_network_takes_over_and_one_line_says_so(tmp_path, fault):
    result = under_traffic(tmp_path, f"{fault} eth0; told; carries eth1 20000000", FOUR)
    (line,) = notices(result)
    assert re.search(r"node\d and node\d, tcp eth0 has failed \(.+\); tcp eth1 has taken over", line)


@pytest.mark.parametrize("rails", [1, 2])
def test_the_better_network_is_used_again_when_it_is_back(tmp_path, rails):
    script = "unplug eth0; told; mend eth0; carries eth0"
    under_traffic(tmp_path, script, PAIR, env={"WEFT_TRANSPORT_TCP_RAILS": rails})


@pytest.mark.parametrize("fault", ["unplug", "reset"])
def test_the_job_waits_out_an_outage_of_all_networks(tmp_path, fault):
    under_traffic(tmp_path, f"{fault} eth0; {fault} eth1; sleep 5; mend eth0; carries eth0", PAIR)


def test_an_idle_rail_that_is_unplugged_ends_nothing(tmp_path):
    swapped, over = tmp_path / "swapped", tmp_path / "over"
    steps = [
        *[f"* ring {8 << 20}"] * 2,
        f"0 touch {swapped}",
        f"* progress {over}",
        f"* ring {8 << 20}",
    ]
    script = f'start "$@"; await test -e {swapped}; unplug eth1; sleep 6; touch {over}'
    scenario(script, *PAIR, PUPPET, *steps, env={"WEFT_TRANSPORT_TCP_SILENCE_TIMEOUT": 2})


@pytest.mark.parametrize("fault", ["unplug", "drop", "reset"])
def test_a_first_contact_outlasts_an_outage(tmp_path, fault):
    ready, cut = tmp_path / "ready", tmp_path / "cut"
    script = f"""start "$@"; await test -e {ready}; {fault} eth0; {fault} eth1; touch {cut}
        sleep 5; mend eth0"""
    scenario(script, *PAIR, PUPPET, f"0 touch {ready}", f"* compute {cut}", "* ring 8")


def test_with_no_route_until_the_deadline_the_error_names_the_peer(tmp_path):
    met, cut = tmp_path / "met", tmp_path / "cut"
    script = f'start "$@"; await test -e {met}; drop eth0; drop eth1; touch {cut}'
    steps = ["* ring 8", f"0 touch {met}", f"* progress {cut}", "0 ssend 1 8", "1 recv 0 8"]
    result = scenario(
        script, *PAIR, PUPPET, *steps, env={"WEFT_TRANSPORT_TCP_SILENCE_TIMEOUT": 4}, status=3
    )
    assert re.search(r"rank \d on node\d has died or is cut off \(tcp: .*for 4 s", result.stdout)


def test_a_rank_that_is_stopped_through_a_fault_is_not_dead(tmp_path):
    pid = tmp_path / "pid"
    steps = ["* ring 8", f"1 sh echo $PPID >{pid}", "1 raise 19", "0 ssend 1 8", "1 recv 0 8"]
    script = f"""start "$@"; await test -s {pid}; sleep 1; reset eth0; sleep 1; mend eth0
        sleep 5; kill -CONT "$(<{pid})" """
    scenario(script, *PAIR, PUPPET, *steps, env={"WEFT_FAILOVER_TIMEOUT": 2})


def test_where_no_launcher_tells_of_a_death_a_refused_dial_does(tmp_path):
    steps = ["* ring 8", "1 raise 9", "0 recv 1 8", "0 recv 1 8"]
    command = ["--keep-going", *PAIR, "env", "-u", "WEFT_CONTROL_FD", PUPPET, *steps]
    result = scenario('start "$@"', *command, env={"WEFT_FAILOVER_TIMEOUT": 3600}, status=None)
    assert re.search(r"0 failed in recv.*rank 1 on node2 has died or is cut off", result.stdout)


def test_without_failover_the_end_of_a_link_is_a_death(tmp_path):
    script = 'start "$@"; carries eth0; reset eth0'
    result = scenario(script, *PAIR, SOAK, 10**9, env={"WEFT_FAILOVER": 0}, status=3)
    assert "has died or is cut off" in result.stdout


def test_the_hang_report_has_what_tcp_says_of_a_link(tmp_path):
    met, cut = tmp_path / "met", tmp_path / "cut"
    script = (
        f'start "$@"; await test -e {met}; drop eth0; touch {cut}; sleep 3; kill -USR1 $job; sleep 1'
    )
    steps = ["* ring 8", f"0 touch {met}", f"* progress {cut}", "0 ssend 1 8", "1 recv 0 8"]
    env = {"WEFT_TRANSPORT_TCP_IF_INCLUDE": "eth0"}
    said = scenario(f"{script}; mend eth0", *PAIR, PUPPET, *steps, env=env).stderr
    assert re.search(r"stalled: .* rank 0 to rank 1 .*tcp eth0: .* in it for 10.77.0.2:\d+", said)


def test_a_rank_that_only_waits_keeps_the_deadline_too(tmp_path):
    met = tmp_path / "met"
    steps = ["* ring 8", "* sleep 1500", f"0 touch {met}", "1 sleep 100000", "0 recv 1 8"]
    script = f'start "$@"; await test -e {met}; drop eth0; drop eth1'
    env = {"WEFT_FAILOVER_TIMEOUT": 2, "WEFT_TRANSPORT_TCP_SILENCE_TIMEOUT": 600}
    assert "cut off" in scenario(script, *PAIR, PUPPET, *steps, env=env, status=3).stdout
