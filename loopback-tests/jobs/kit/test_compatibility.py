"""Plugins that are older or newer than the host, or than a peer's copy."""

import re

import pytest
from harness import job, run
from jobs.kit.kit import RING, TEMPLATE, conform, isolated, lines, ring_lines, variant


@pytest.mark.parametrize("age", ["older", "newer"])
@pytest.mark.parametrize("plugin", ["transport_unix", "modex_pmi", "coll_sm"])
def test_plugin_with_shorter_or_longer_tables_carries_a_job(tmp_path, plugin, age):
    _, env = variant(tmp_path, plugin, age)
    kind, name = plugin.split("_")
    env |= {"WEFT_PLUGIN_PATH": f"{tmp_path}:{TEMPLATE.parent}", "WEFT_TRANSPORT": "unix"}
    assert lines(job(3, RING, env=env | {f"WEFT_{kind.upper()}": name})) == ring_lines(["unix"] * 3)


def test_suite_takes_a_missing_tail_as_not_offered(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "older")
    rules = conform(file, "--filter", "P-EXTENSION,T-ORDER,T-WAKE", env=env)["rules"]
    assert [rule["result"] for rule in rules.values()] == ["passed", "passed", "not offered"]


def test_plugin_may_know_no_extension(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "knows-no-extension")
    report = conform(file, "--filter", "P-EXTENSION", env=env)
    assert report["rules"]["P-EXTENSION"]["result"] == "passed"


def test_plugin_that_needs_a_newer_host_is_refused_with_both_versions(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "needs-a-newer-host")
    env["WEFT_PLUGIN_PATH"] = tmp_path
    both = r"needs plugin ABI 1\.\d+, and this Weft has ABI 1\.\d+"
    assert re.search(both, run("weft-conform", file, env=env, status=2).stderr)
    asked = run(RING, env=env | {"WEFT_TRANSPORT": "unix"}, status=1)
    assert re.search(both, asked.stderr)
    assert lines(job(2, RING, env=env)) == ring_lines(["sm"] * 2)


def test_peers_with_two_protocols_use_the_next_plugin_and_the_report_says_why(tmp_path):
    _, env = variant(tmp_path, "transport_unix", "none")
    env |= {"WEFT_PLUGIN_PATH": tmp_path, "WEFT_TRANSPORT": "unix,tcp", "WEFT_REPORT": 1}
    upgraded = ["-n", 2, "env", "VARIANT=next-protocol", RING]
    done = run(*isolated(), "weftrun", "-n", 2, RING, ":", *upgraded, env=env)
    assert lines(done) == ring_lines(["unix", "tcp", "unix", "tcp"])
    assert re.search(r"unix.*protocol.*(1.*2|2.*1)", done.stderr)


def test_dropped_in_transport_wins_by_its_priority_alone():
    env = {"WEFT_PLUGIN_PATH": TEMPLATE.parent, "WEFT_TRANSPORT": "^sm,openib,libfabric"}
    assert lines(run(*isolated(), "weftrun", "-n", 2, RING, env=env)) == ring_lines(["unix"] * 2)
