"""weft-conform as a command: its reports, its exit status, and files that are no plugins."""

import os
import pty
import re
import shutil
from xml.etree import ElementTree

import pytest
from harness import HOSTS, SOURCE, finish, need_root, run, start
from jobs.kit.kit import HEADERS, TEMPLATE, conform, plugin_file, variant

RULE_ID = r"\b[PTRLMC]-[A-Z][A-Z-]+[A-Z]\b"


def listed_rules():
    return {line.split()[0] for line in run("weft-conform", "--list").stdout.splitlines()}


def test_each_rule_stands_in_the_headers_or_takes_one_of_theirs_further():
    text = "".join(file.read_text() for file in (HEADERS / "weft/plugin").rglob("*.h"))
    named = set(re.findall(rf"\[({RULE_ID})\]", text))
    manual = (SOURCE / "docs/conformance.md").read_text()
    table = re.search(r"\| Rule \| Promise \| Trial \|\n(.*?)\n\n", manual, re.S)[1]
    assert named | set(re.findall(rf"^\| ({RULE_ID})", table, re.M)) == listed_rules()


def test_manual_describes_every_rule():
    assert set(re.findall(RULE_ID, (SOURCE / "docs/conformance.md").read_text())) >= listed_rules()


def test_man_page_has_every_option_of_the_help():
    page = (SOURCE / "docs/man/weft-conform.1").read_text().replace("\\-", "-")
    options = re.findall(r"--[a-z][a-z-]+(?=[ ,\n])", run("weft-conform", "--help").stdout)
    assert len(options) > 10
    assert [option for option in options if option not in page] == []


def test_failure_gives_rule_expected_seen_and_a_command_that_repeats_it(tmp_path):
    file, env = variant(tmp_path / "it's a $folder", "transport_unix", "duplicates")
    settings = {"WEFT_TRANSPORT_UNIX_BUFFER": "96 K"}
    out = run("weft-conform", file, "--filter=t-order", "--seed=5", env=env | settings, status=1).stdout
    assert re.search(
        r"FAILED +T-ORDER .*\n +expected: .*message 101 .*\n +seen: +message 100 again", out
    )
    assert out.endswith("unix does not conform: it breaks T-ORDER\n")

    command = re.search(r"repeat: +(.*)", out)[1]
    assert "WEFT_TRANSPORT_UNIX_BUFFER='96 K'" in command
    assert "--seed=5" in command
    assert "message 100 again" in run("sh", "-c", command, env=env, status=1).stdout


@pytest.mark.parametrize(("fault", "seen"), [("crashes", "a crash"), ("hangs", "a hang")])
def test_crash_or_hang_fails_its_rule_and_the_run_goes_on(tmp_path, fault, seen):
    file, env = variant(tmp_path, "transport_unix", fault)
    options = ["--filter", "T-SIZES,T-BULK-DATA", "--timeout", 0.3]
    rules = conform(file, *options, env=env, status=1)["rules"]
    assert seen in rules["T-SIZES"]["findings"][0]["seen"]
    assert rules["T-BULK-DATA"]["result"] == "not offered"


def test_plugin_that_declines_is_not_tested_with_its_reason(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "declines")
    out = run("weft-conform", file, env=env, status=77).stdout
    assert out.endswith("unix is not tested: no adapter is fitted\n")
    assert re.search("passed +P-EXPORT", out)
    assert re.search("not tested +T-ORDER", out)


def test_invalid_parameter_is_named_and_nothing_is_tested():
    report = conform(TEMPLATE, env={"WEFT_TRANSPORT_UNIX_BUFFER": "lots"}, status=77)
    assert 'WEFT_TRANSPORT_UNIX_BUFFER="lots" is not valid' in report["reason"]


def test_collective_plugin_gets_no_credit_for_calls_that_others_serve(tmp_path):
    file, env = variant(tmp_path, "coll_tuned", "declines-every-call")
    report = conform(file, "--filter", "P-EXPORT,C-RESULT,C-INTER", env=env, status=77)
    assert report["rules"]["C-RESULT"]["result"] == "not offered"


def test_optional_parts_and_needed_libraries_are_listed():
    out = run("weft-conform", TEMPLATE, "--filter", "T-BULK-*,^*-ONCE", status=77).stdout
    assert "does not offer: reach, expose, get, put, register_memory" in out
    assert re.findall(r"not offered (\S+)", out) == [
        f"T-BULK-{name}" for name in ["DATA", "LANDED", "BOUNDS", "HIGH"]
    ]
    needs = conform(plugin_file("transport_sm"), "--filter", "P-EXPORT")["plugin"]["needs"]
    assert re.search(r"GLIBC_2\.\d+.*libc\.so\.6", needs)


def test_junit_report_has_passes_skips_and_failures(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "drops")
    xml = tmp_path / "report.xml"
    run("weft-conform", file, "--junit", xml, "--filter", "P-EXPORT,T-ORDER,T-REACH", env=env, status=1)
    cases = {case.get("name"): case for case in ElementTree.parse(xml).iter("testcase")}
    assert {name: [child.tag for child in case] for name, case in cases.items()} == {
        "P-EXPORT": [],
        "T-ORDER": ["failure"],
        "T-REACH": ["skipped"],
    }
    assert "repeat:" in cases["T-ORDER"][0].text


def test_progress_shows_on_a_terminal_only():
    command = ["weft-conform", TEMPLATE, "--filter", "P-*PORT"]
    assert run(*command).stderr == ""
    screen, terminal = pty.openpty()
    finish(start(*command, stderr=terminal))
    shown = b""
    os.write(terminal, b"end")
    while b"end" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"[2/2] P-IMPORT" in shown


def make_library(file, source):
    run("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", file, input=source)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda file: None, "No such file"),
        (lambda file: file.mkdir(), "not a shared object"),
        (lambda file: file.write_text("hello\n"), "not a shared object"),
        (lambda file: file.write_bytes(TEMPLATE.read_bytes()[:5000]), "truncated"),
        (lambda file: make_library(file, "int x;"), "not a Weft plugin"),
        (lambda file: make_library(file, "int weft_plugin_v2;"), "ABI 2"),
        (lambda file: make_library(file, "int gone(void); int f(void) { return gone(); }"), "gone"),
    ],
    ids=["missing", "folder", "text", "truncated", "library", "other-major", "undefined-symbol"],
)
def test_file_that_is_no_plugin_gets_one_line(tmp_path, make, words):
    make(file := tmp_path / "weft_transport_x.so")
    done = run("weft-conform", file, status=2)
    assert done.stdout == ""
    assert re.fullmatch(f"weft-conform: {re.escape(str(file))}: .*{words}.*\n", done.stderr)


def test_plugin_that_crashes_on_load_gets_one_line(tmp_path):
    file, env = variant(tmp_path, "transport_unix", "crashes-on-load")
    assert re.fullmatch(
        ".*loading it ended in a crash.*\n", run("weft-conform", file, env=env, status=2).stderr
    )


def test_misnamed_file_is_told_its_name(tmp_path):
    file = shutil.copy(TEMPLATE, tmp_path / "libunix.so")
    out = run("weft-conform", "libunix.so", "--filter=P-DESCRIPTOR", cwd=file.parent, status=1).stdout
    assert "to be named weft_transport_unix.so" in out


@pytest.mark.parametrize(
    "option",
    [
        "--filter=T-NOTHING",
        "--timeout=0",
        "--junit=/missing/x.xml",
        "--report=/missing/x",
        "--loss=100",
        "--loss=some",
    ],
)
def test_bad_option_is_refused(option):
    assert run("weft-conform", TEMPLATE, option, status=2).stderr != ""


@pytest.mark.parametrize(
    ("plugin", "rules", "setting"),
    [
        ("transport_tcp", "T-ORDER,T-FANIN,T-DEATH,T-EXPOSE,T-BULK-DATA", "over the network"),
        ("modex_pmi", "M-HOSTS,M-DISTINCT", "with weftrun"),
        ("coll_hier", "C-BOUNDS", ""),
    ],
)
def test_hosts_option_puts_the_ranks_on_those_hosts(plugin, rules, setting):
    need_root()
    rig = [*HOSTS, "sh", "-c", 'WEFT_LAUNCH_AGENT=$RIG_RSH exec "$@"', "sh"]
    report = conform(plugin_file(plugin), "--hosts", "node1,node2", "--filter", rules, prefix=rig)
    assert {rule["result"] for rule in report["rules"].values()} == {"passed"}
    assert setting in report["plugin"].get("setting", "")


def test_import_that_only_the_suite_supplies_is_caught(tmp_path):
    (tmp_path / "more.c").write_text("#include <math.h>\ndouble more(double x) { return cbrt(x); }")
    file = tmp_path / "weft_transport_unix.so"
    sources = [SOURCE / "plugin-api/template/transport.c", tmp_path / "more.c"]
    run("cc", "-shared", "-fPIC", f"-I{HEADERS}", *sources, "-o", file)
    rule = conform(file, "--filter", "P-IMPORT", status=1)["rules"]["P-IMPORT"]
    assert rule["findings"][0]["seen"] == "cbrt"


def test_exhaustive_run_takes_every_size():
    assert (
        conform(TEMPLATE, "--filter", "T-SIZES", "--exhaustive")["rules"]["T-SIZES"]["result"]
        == "passed"
    )
