"""Each faulty variant is caught by the rule that it breaks, with words that name the fault."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from account import HAS_ROOT
from harness import need, need_root, run
from jobs.kit.kit import HEADERS, TEMPLATE, conform, isolated, plugin_file, variant

UNIX, TCP, PMI = "transport_unix", "transport_tcp", "modex_pmi"
BASIC, SHARED, INTER = "coll_basic", "coll_sm", "coll_inter"
FABRIC, UDP = "transport_libfabric", "transport_udp"
HANG = "a hang"

# Hangs too, of rules that libfabric does not offer without the fault. So the words name their cause.
NO_CALL, ASLEEP = "while the target makes no call: a hang", "readable whenever there is work: a hang"

FAULTS = [
    (UNIX, "has-too-high-a-priority", "P-DESCRIPTOR", "5000"),
    (UNIX, "has-a-bad-default", "P-PARAMETERS", "DEPTH"),
    (UNIX, "gives-no-reason", "P-REASON", "no reason"),
    (UNIX, "leaks-a-descriptor", "P-REOPEN", "/dev/null"),
    (BASIC, "leaks-a-thread", "P-REOPEN", "thread"),
    (PMI, "leaks-a-descriptor", "P-REOPEN", "/dev/null"),
    (UNIX, "prints", "P-SILENT", "opening"),
    (PMI, "prints", "P-SILENT", "opening"),
    (BASIC, "prints", "P-SILENT", "opening"),
    (UNIX, "handles-a-signal", "P-SIGNALS", "signal 2"),
    (BASIC, "handles-a-signal", "P-SIGNALS", "signal 2"),
    (UNIX, "keeps-state-in-its-thread", "P-THREADS", "a crash"),
    (PMI, "keeps-state-in-its-thread", "P-THREADS", "a crash"),
    (BASIC, "keeps-state-in-its-thread", "P-THREADS", "a crash"),
    (UNIX, "matches-a-prefix", "P-EXTENSION", "rma/1000"),
    (PMI, "matches-a-prefix", "P-EXTENSION", "rma/1000"),
    (BASIC, "changes-its-table", "P-EXTENSION", "the same answer"),
    (UNIX, "writes-past-its-info", "T-INFO", "beyond the struct"),
    (UNIX, "corrupts-one-size", "T-SIZES", "at byte 700"),
    (UNIX, "cuts-the-longest", "T-SIZES", "one of 32767 bytes"),
    (UNIX, "drops", "T-ORDER", "message 101: one was lost"),
    (UNIX, "reorders", "T-ORDER", "message 101: one was lost or overtaken"),
    (UNIX, "duplicates", "T-ORDER", "message 100 again"),
    (UNIX, "sends-what-was-busy", "T-BUSY", "again"),
    (UNIX, "stays-busy", "T-BUSY", HANG),
    (UNIX, "reads-nothing-while-busy", "T-FLOOD", HANG),
    (UNIX, "holds-without-saying", "T-FLUSH", HANG),
    (UNIX, "delivers-inside-send", "T-UPCALL", "from `send`"),
    (UNIX, "cannot-send-from-an-upcall", "T-REENTER", HANG),
    (UNIX, "confuses-diallers", "T-FANIN", "from rank"),
    (UNIX, "keeps-both-dials", "T-CROSS", "at most one link"),
    (UNIX, "assumes-its-own-job", "T-UNKNOWN", "`accepted` for rank 0"),
    (UNIX, "connects-to-whoever-listens", "T-IDENTITY", "the dial to"),
    (UNIX, "ignores-the-secret", "T-SECRET", "the dial to"),
    (UNIX, "discards-on-disconnect", "T-DISCONNECT", "before the link ended"),
    (UNIX, "dials-only-once", "T-RECONNECT", "WEFT_OK from `connect`"),
    (UNIX, "misses-a-death", "T-DEATH", HANG),
    (UNIX, "ends-twice", "T-DEATH", "last upcall"),
    (UNIX, "times-out", "T-PATIENT", "no answer in time"),
    (UNIX, "reaches-one-way", "T-REACH", "to equal reach(b, a)"),
    (UNIX, "exposes-and-leaves-its-host", "T-EXPOSE", "scopes 0x2"),
    (UNIX, "loses-a-wake-up", "T-WAKE", HANG),
    (UNIX, "sleeps-through-room", "T-WAKE-ROOM", HANG),
    (UNIX, "never-rests", "T-QUIET", HANG),
    (TCP, "puts-from-the-wrong-place", "T-BULK-DATA", "4097 bytes"),
    (TCP, "completes-twice", "T-BULK-ONCE", "one `completed` for each"),
    (TCP, "lands-early", "T-BULK-LANDED", "`landed`"),
    (TCP, "writes-past-a-range", "T-BULK-BOUNDS", "outside every range"),
    (TCP, "ignores-a-refused-window", "T-BULK-BOUNDS", "`landed`"),
    (UDP, "never-answers-a-challenge", "T-CONNECT", HANG),
    (UDP, "cuts-a-rank", "T-NAMES", "which is nobody"),
    (UDP, "cuts-a-token", "T-BULK-HIGH", "token 0xffff,"),
    (UDP, "cuts-an-offset", "T-BULK-HIGH", "offset 0x80000000,"),
    (UDP, "numbers-in-16-bits", "T-LONG", HANG),
    (UDP, "has-a-table-of-8-peers", "T-CROWD", "no room for another link"),
    (UDP, "has-a-retry-limit", "T-PAUSE", "no answer after 30 tries"),
    (UDP, "greets-only-once", "T-LOSS", HANG),
    (UDP, "takes-a-token-for-one-put", "T-BULK-DATA", "each `put`: " + HANG),
    (TCP, "fills-its-line", "L-REPORT", "fills its array"),
    (TCP, "blames-the-network", "L-WELL", "trouble at every look"),
    (TCP, "lets-nothing-go", "L-ABANDON", "a link that goes on"),
    (FABRIC, "copies-too-little", "R-INFO", "4 and"),
    (FABRIC, "reads-one-byte-less", "R-DATA", "byte 4096 in a read of 4097"),
    (FABRIC, "is-done-when-sent", "R-VISIBLE", "in place once it is done"),
    (FABRIC, "never-finds-room", "R-BUSY", HANG),
    (FABRIC, "forgets-what-failed", "R-ONCE", "still under way"),
    (FABRIC, "is-done-twice", "R-ONCE", "one too many"),
    (FABRIC, "is-done-inside-start", "R-UPCALL", "`done` from `start`"),
    (FABRIC, "adds-32-bits", "R-ATOMIC", "a sum that carries"),
    (FABRIC, "adds-with-the-processor", "R-ATOMIC", "a value of its own"),
    (FABRIC, "grants-from-an-even-address", "R-GRANTS", "at its offset"),
    (FABRIC, "grants-a-word-more", "R-BOUNDS", "across the end of a grant"),
    (FABRIC, "opens-registered-memory", "R-BOUNDS", "only registered"),
    (FABRIC, "caches-grants", "R-WITHDRAW", "with a withdrawn key"),
    (FABRIC, "claims-to-be-passive", "R-PASSIVE", NO_CALL),
    (FABRIC, "sleeps-through-operations", "R-WAKE", ASLEEP),
    (PMI, "repeats-a-rank", "M-RANKS", "2 of 4, 2 of 4"),
    (PMI, "names-all-jobs-alike", "M-JOB", "job twice"),
    (PMI, "invents-hosts", "M-HOSTS", "the same number"),
    (PMI, "answers-for-the-first-local-rank", "M-DISTINCT", "rank 0's value"),
    (PMI, "stops-at-a-zero", "M-BINARY", "that rank"),
    (PMI, "cuts-long-values", "M-LARGE", "1024 bytes"),
    (PMI, "invents-values", "M-ABSENT", "never put"),
    (PMI, "does-not-wait", "M-FENCE", "after a fence"),
    (PMI, "fences-only-once", "M-REPEAT", "after a fence"),
    (PMI, "loses-a-wake-up", "M-WAKE", HANG),
    (BASIC, "offers-less-on-one-rank", "C-AGREE", "the same offers"),
    (BASIC, "is-wrong-for-seven", "C-RESULT", "among 7 ranks"),
    (BASIC, "leaves-a-barrier-early", "C-RESULT", "left early"),
    (BASIC, "assumes-root-zero", "C-ROOTS", "root 1"),
    (BASIC, "is-wrong-in-place", "C-IN-PLACE", "in place"),
    (BASIC, "ignores-operand-order", "C-ORDER", "non-commutative"),
    (BASIC, "writes-past-the-result", "C-BOUNDS", "outside the blocks"),
    (BASIC, "assumes-blocked-hosts", "C-LAYOUT", "on hosts"),
    (BASIC, "counts-on-its-own-reduce", "C-MIXED", "reduce_scatter"),
    (INTER, "assumes-equal-groups", "C-INTER", "1 + 3 ranks"),
    (BASIC, "rounds-its-own-way", "C-BITWISE", "the same bits on all ranks"),
    (BASIC, "ignores-the-fixed-tree", "C-REPRODUCIBLE", "reproducible"),
    (SHARED, "waits-in-start", "C-NONBLOCKING", HANG),
    (SHARED, "loses-a-wake-up", "C-WAKE", HANG),
]

# These are faults of the file, so each is the template linked with one more line.
LINKED_FAULTS = [
    ("int helper(void) { return 1; }", "P-EXPORT", "helper"),
    (
        "const char *weft_version(void); __attribute__((used)) static void f(void) { weft_version(); }",
        "P-IMPORT",
        "weft_version",
    ),
]


def needs_root(plugin):
    """For a network of its own."""
    return plugin.startswith("coll") or plugin in (FABRIC, UDP)


def need_plugin(plugin):
    need(plugin == UDP or plugin_file(plugin).exists(), f"the plugin {plugin}")
    if needs_root(plugin):
        need_root()


def findings(rule):
    return "\n".join(f"{found['expected']}: {found['seen']}" for found in rule.get("findings", []))


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A hang takes its time and no CPU, so those variants all run beside the others."""
    folder = tmp_path_factory.mktemp("faults")
    prefix = isolated()

    def check(plugin, fault, rule, words):
        file, env = variant(folder / plugin / fault, plugin, fault)
        options = ["--filter", rule, "--timeout", 0.4 if HANG in words else 3]
        return conform(file, *options, env=env, prefix=prefix, status=None)

    with ThreadPoolExecutor(len(FAULTS)) as waiting, ThreadPoolExecutor(2) as working:
        yield {
            case: (waiting if HANG in case[3] else working).submit(check, *case)
            for case in FAULTS
            if HAS_ROOT or not needs_root(case[0])
        }


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: f"{case[0]}-{case[1]}")
def test_fault_is_caught_by_its_rule(reports, case):
    plugin, _, rule, words = case
    need_plugin(plugin)
    report = reports[case].result()
    assert report["result"] == "does not conform"
    assert words in findings(report["rules"][rule])


@pytest.mark.parametrize(("line", "rule", "words"), LINKED_FAULTS, ids=["exports", "imports"])
def test_fault_of_linking_is_caught_by_its_rule(tmp_path, line, rule, words):
    (tmp_path / "extra.c").write_text(line)
    file = tmp_path / TEMPLATE.name
    sources = [HEADERS.parent / "template/transport.c", tmp_path / "extra.c"]
    run("cc", "-shared", "-fPIC", "-I", HEADERS, *sources, "-o", file)
    report = conform(file, "--filter", "P-*PORT", status=1)
    assert [name for name, found in report["rules"].items() if found["result"] == "failed"] == [rule]
    assert words in findings(report["rules"][rule])


def test_every_rule_has_a_variant_that_breaks_it():
    listed = {line.split()[0] for line in run("weft-conform", "--list").stdout.splitlines()}
    assert listed == {case[2] for case in FAULTS} | {case[1] for case in LINKED_FAULTS}


@pytest.mark.parametrize("plugin", sorted({case[0] for case in FAULTS} - {UDP}))
def test_wrapper_without_a_fault_passes_the_rules_that_hangs_break(tmp_path, plugin):
    # A hang says nothing of its cause, so this shows that it came from the fault. The UDP transport
    # is no wrapper, and has a whole run among the shipped plugins.
    need_plugin(plugin)
    rules = {case[2] for case in FAULTS if case[0] == plugin and case[3] == HANG}
    file, env = variant(tmp_path, plugin, "none")
    report = conform(file, "--filter", ",".join(rules | {"P-SILENT"}), env=env, prefix=isolated())
    assert {rule["result"] for rule in report["rules"].values()} == {"passed"}
