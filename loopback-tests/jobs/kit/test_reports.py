"""What weft-conform says: whose fault a failure is, what it did not try, and the file to send on."""

import json
import os
import re

import pytest
from harness import need_root, run
from jobs.kit.kit import TEMPLATE, UDP, conform, isolated, variant

LICENCE, SITE = "WEFT_TRANSPORT_UDP_LICENCE", "WEFT_TRANSPORT_UDP_SITE"

# Root in a user namespace, where no further network namespace may be made.
CONFINED = ["unshare", "--user", "--map-root-user", "sh", "-c"]
CONFINED += ['echo 0 >/proc/sys/user/max_net_namespaces && exec "$@"', "sh"]


def results(report):
    return {name: rule["result"] for name, rule in report["rules"].items()}


def last_line(*command, **options):
    return run(*command, **options).stdout.splitlines()[-1]


def test_stuck_handshake_is_the_fault_of_one_rule_and_not_of_those_that_need_a_link():
    options = ["--filter", "P-EXPORT,P-SILENT,P-THREADS,T-CROSS", "--timeout", 0.2]
    report = conform(UDP, *options, env={"VARIANT": "never-answers-a-challenge"}, status=1)
    assert results(report) == {
        "P-EXPORT": "passed",
        "P-SILENT": "not tested",
        "T-CONNECT": "failed",
        "P-THREADS": "not tested",
        "T-CROSS": "not tested",
    }


def test_fault_that_another_rule_s_trial_meets_is_named_and_repeats(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "delivers-inside-send")
    out = run("weft-conform", file, "--filter", "T-FLOOD", env=env, status=1).stdout
    assert re.search(r"not tested +T-FLOOD .*\nFAILED +T-UPCALL .*in the trial of T-FLOOD", out)
    assert out.endswith("it breaks T-UPCALL\n")
    again = run("sh", "-c", re.search("repeat: +(.*)", out)[1], env=env, status=1).stdout
    assert again.endswith("it breaks T-UPCALL\n")


def test_failure_counts_the_messages_accepted_and_delivered(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "holds-without-saying")
    out = run("weft-conform", file, "--filter=T-FLUSH", "--timeout=0.4", env=env, status=1).stdout
    assert "messages: from rank 0 to 1, 1 accepted and 0 delivered\n" in out


def test_seed_and_salt_decide_what_the_host_s_random_gives():
    def draw(*options):
        env = {"VARIANT": "tells-its-secrets"}
        report = conform(UDP, "--filter=P-EXPORT", *options, env=env, status=77)
        return report["reason"], report["salt"]

    assert draw("--seed=7") == draw("--seed=7") != draw("--seed=8")
    drawn, salt = draw()
    assert draw()[0] != drawn == draw("--seed=1", f"--salt={salt}")[0]


def test_quick_run_says_what_it_left_out():
    line = last_line("weft-conform", TEMPLATE, "--quick", "--filter=T-ORDER,T-LONG,T-PAUSE")
    assert line.endswith("1 passed, 0 not offered. Not tried: T-LONG, T-PAUSE (--quick)")


@pytest.mark.parametrize(
    "options", [["--filter=T-LOSS,T-CONNECT"], ["--filter=T-CONNECT", "--loss=3%"]]
)
def test_loss_is_not_claimed_for_a_device_that_sends_no_packets(options):
    need_root()
    line = last_line("weft-conform", TEMPLATE, *options)
    assert re.search(r"conforms.*Not tried: .*sends no IP packets", line)


@pytest.mark.parametrize(("option", "status"), [("--seed=1", 0), ("--loss=3", 77)])
def test_without_a_namespace_the_last_line_says_that_loss_was_not_tried(option, status):
    need_root()
    command = [*CONFINED, "weft-conform", UDP, "--filter=T-LOSS,T-CONNECT", option]
    assert re.search("Not tried: .*network namespace", last_line(*command, status=status))


def test_loss_option_applies_to_every_rule_and_is_repeated():
    need_root()
    command = [*isolated(), "weft-conform", UDP, "--filter=T-CROSS", "--timeout=0.1"]
    env = {"VARIANT": "greets-only-once"}
    out = run(*command, "--loss=50", "--delay=2", env=env, status=1).stdout
    assert "with 50% loss and 2 ms of delay" in out
    assert re.search(r"a link to rank.*repeat: .*--loss=50 --delay=2", out, re.S)


def test_report_has_the_machine_versions_results_and_timings(tmp_path):
    file = tmp_path / "report.json"
    run("weft-conform", TEMPLATE, "--filter=T-ORDER,T-REACH", "--report", file)
    report = json.loads(file.read_text())
    assert (report["version"], report["file"], report["result"]) == (1, TEMPLATE.name, "conforms")
    assert report["weft"] in run("weft-conform", "--version").stdout
    assert report["machine"]["kernel"] == os.uname().release
    assert report["plugin"]["devices"] == "unix"
    assert report["parameters"] == {"WEFT_TRANSPORT_UNIX_BUFFER": "128K"}
    assert [rule["result"] for rule in report["rules"]] == ["passed", "not offered"]
    assert report["rules"][0]["seconds"] > 0


def test_report_describes_an_adapter_without_its_identity(tmp_path):
    need_root()
    facts = {"fw_ver": "28.39.1002", "node_guid": "b83f:d203", "ports/1/rate": "400 Gb/sec (4X NDR)"}
    for name, text in facts.items():
        path = tmp_path / "class/infiniband/mlx5_0" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    mounted = ["unshare", "--mount", "sh", "-c", 'mount --bind class /sys/class && exec "$@"', "sh"]
    run(*mounted, "weft-conform", TEMPLATE, "--filter=P-EXPORT", "--report=out", cwd=tmp_path)
    text = (tmp_path / "out").read_text()
    [adapter] = json.loads(text)["adapters"]
    assert (adapter["name"], adapter["fw_ver"]) == ("mlx5_0", facts["fw_ver"])
    assert adapter["ports"] == [{"name": "1", "rate": facts["ports/1/rate"]}]
    assert facts["node_guid"] not in text


def test_report_hides_a_secret_that_the_plugin_gives_away(tmp_path):
    env = {"VARIANT": "tells-its-secrets", LICENCE: 'open "sesame"', SITE: "Baghdad"}
    run("weft-conform", UDP, "--report", tmp_path / "out", env=env, status=77)
    text = (tmp_path / "out").read_text()
    assert "sesame" not in text
    assert json.loads(text)["parameters"] == {LICENCE: "(hidden)", SITE: "Baghdad"}
    assert json.loads(text)["reason"].startswith("the key (hidden) fails")


def test_failure_shows_no_secret_and_its_report_no_environment(tmp_path):
    env = {"VARIANT": "cuts-a-token", LICENCE: "sesame", "WEFT_MODEX_HIER_KEY": "simsim"}
    options = ["--filter=T-BULK-HIGH", f"--peer-env={LICENCE}=barley", "--report", tmp_path / "out"]
    out = run("weft-conform", UDP, *options, env=env, status=1).stdout
    assert "repeat:" in out
    assert not re.search("sesame|barley", out)
    assert not re.search("sesame|barley|simsim", (tmp_path / "out").read_text())
