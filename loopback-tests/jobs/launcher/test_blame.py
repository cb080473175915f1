"""Who is blamed, and what is heard, when a rank's peers fail of its trouble before it does."""

import re

import pytest
from harness import program
from jobs.launcher.scenario import agent, python, weftrun
from jobs.modex.launchers import RSH, on_hosts

PUPPET = program("jobs/faults/puppet")

PLACES = {"one host": ["-n", 3], "three hosts": [*agent(), "--host", "a:1,b:1,c:1"]}

# Lets rank 0 wait until rank 1 has been reaped, by when the launcher has been told of its end.
PROLOGUE = """
store = init()
ask(f"cmd=put kvsname={store} key=pid{rank} value={os.getpid()}")
barrier()
witness = "/proc/" + ask(f"cmd=get kvsname={store} key=pid1")["value"]
barrier()

def complain():
    print("rank 0 has died", file=sys.stderr)
    os._exit(1)

def outlive_witness():
    while os.path.exists(witness):
        time.sleep(0.001)
"""

WITNESS = "control.say('lost peer=0 text=cut off'); complain()"
HEARSAY = "control.say('lost'); complain()"


@pytest.fixture(params=PLACES)
def three_ranks(request):
    def run_ranks(*bodies, status):
        """Returns the lines on standard error, without hosts and pids."""
        code = f"{PROLOGUE}\nexec({bodies!r}[rank])\ntime.sleep(100)"
        result = weftrun(*PLACES[request.param], *python(code), status=status)
        return re.sub(r" \(\S+, pid \d+\)", "", result.stderr).splitlines()

    return run_ranks


@pytest.mark.parametrize("witness", [WITNESS, HEARSAY], ids=["witness", "hearsay"])
def test_a_rank_that_fails_after_its_witness_is_heard_first_and_blamed(three_ranks, witness):
    suspect = "outlive_witness(); os.write(2, b'too many files\\n'); os._exit(7)"
    verdict = "weftrun: rank 0 exited with status 7"
    said = three_ranks(suspect, witness, "", status=7)
    assert said == ["too many files", verdict, "rank 0 has died", verdict]


@pytest.mark.parametrize("line", ["unreachable peer=2", "lost peer=1"])
def test_a_rank_that_never_sees_its_error_has_its_reason_printed(three_ranks, line):
    suspect = f"control.say('{line} text=too many files'); barrier()"
    said = three_ranks(suspect, f"barrier(); {WITNESS}", "barrier()", status=1)
    assert said == [
        "weftrun: rank 0 had reported: too many files",
        "rank 0 has died",
        "weftrun: rank 1 exited with status 1",
    ]


def test_a_witness_that_goes_on_is_not_silenced(three_ranks):
    witness = (
        "control.say('lost peer=0 text=cut off'); os.write(2, b'going on\\n'); finalize(); sys.exit()"
    )
    others = "finalize(); sys.exit()"
    assert three_ranks(others, witness, others, status=0) == ["going on"]


def test_a_rank_that_outlives_sigterm_is_told_who_died(three_ranks):
    survivor = "signal.signal(15, signal.SIG_IGN); barrier(); sys.exit(control.hear())"
    said = three_ranks("barrier(); os._exit(7)", survivor, "barrier()", status=7)
    assert said == ["dead rank=0 text=exited with status 7", "weftrun: rank 0 exited with status 7"]


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_weft_ranks_tell_whom_they_lost(transport):
    """Rank 1's script gives its reason long after rank 0 has failed of its end."""
    script = '"$@"; status=$?; [ $PMI_RANK = 0 ] && exit $status; sleep 0.2; echo my reason; exit 7'
    steps = ["* ring 8", "1 exit 0", "0 recv 1 8"]
    command = ["sh", "-c", script, "sh", PUPPET, *steps]
    result = weftrun("-n", 2, *command, env={"WEFT_TRANSPORT": transport}, status=7)
    assert re.fullmatch(r"my reason\n0 failed in recv .*rank 1 .*has died.*\n", result.stdout)


def test_a_dial_to_a_rank_that_crashed_does_not_blame_the_firewall():
    no_sigterm = ["env", "--ignore-signal=TERM", "ASAN_OPTIONS=handle_segv=0", "prlimit", "--core=0"]
    steps = ["1 sleep 100", "1 raise 11", "0 sleep 400", "0 ssend 1 8"]
    command = ["weftrun", "--launch-agent", RSH, "--host", "node1,node2", *no_sigterm, PUPPET, *steps]
    result = on_hosts(*command, status=128 + 11)
    assert re.fullmatch(
        r"0 failed in ssend .*rank 1.* has died \(was killed by SIGSEGV.*\n", result.stdout
    )
