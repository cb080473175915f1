"""What the core does for a transport that tells it no more than release 1.0 asked."""

import re

from harness import PLUGINS, job, program
from jobs.failover.cables import PAIR, notices, under_traffic

PUPPET = program("jobs/faults/puppet")
PLAIN = {
    "WEFT_PLUGIN_PATH": program("jobs/failover"),
    "WEFT_TRANSPORT": "plain",
    "PLAIN_TRANSPORT": PLUGINS / "weft_transport_tcp.so",
}


def test_it_fails_over(tmp_path):
    (line,) = notices(under_traffic(tmp_path, "drop eth0; told; carries eth1", PAIR, env=PLAIN))
    assert "plain eth0 has failed" in line


def test_a_rank_that_waits_probes_its_peer():
    steps = ["* ring 8", "0 send 1 77", "1 recv 0 77", "1 raise 9", "0 recv 1 8"]
    unaided = ["--keep-going", "env", "-u", "WEFT_CONTROL_FD"]
    result = job(2, *unaided, PUPPET, *steps, env=PLAIN | {"BLINDS": 77}, status=None)
    assert re.search(r"0 failed in recv.*rank 1.*has died", result.stdout)


def test_the_hang_report_blames_it_for_a_message_that_it_keeps():
    steps = ["0 send 1 77", "1 recv 0 77", "1 send 0 8", "0 recv 1 8"]
    said = job(2, "--timeout", 6, PUPPET, *steps, env=PLAIN | {"STALLS": 77}, status=124).stderr
    assert "from rank 0 to rank 1 has 1 frame that it took and has not delivered (plain lo)" in said
    assert "deadlock" not in said
