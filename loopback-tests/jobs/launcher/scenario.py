"""What the launcher's tests share."""

import json
import shlex
import sys
import time
from pathlib import Path
from textwrap import dedent

from harness import HOSTS, SLURM, need_program, run

HERE = Path(__file__).parent

# Does what ssh does to its arguments and the environment, but stays on this machine.
FAKE_SSH = r"""host=$1; shift; cd /; exec env -i PATH="$PATH" ON="$host" HOSTNAME="$host" sh -c "$*" """


def agent(prologue=""):
    """Options that make any host name stand for this machine. Ranks see the name in $ON."""
    return ["--launch-agent", shlex.join(["sh", "-c", prologue + FAKE_SSH, "ssh"])]


def python(code):
    """A rank that runs `code`, with all of client.py at hand."""
    prologue = f"import os, signal, sys, time\nsys.path.append({str(HERE)!r})\nfrom client import *\n"
    return [sys.executable, "-BSuc", prologue + dedent(code)]


def shell(code):
    return ["bash", "-c", dedent(code)]


def weftrun(*arguments, **options):
    return run("weftrun", *arguments, **options)


def on_hosts(script, **options):
    return run(*HOSTS, "bash", "-c", f"export WEFT_LAUNCH_AGENT=$RIG_RSH; {script}", **options)


def on_slurm(script, **options):
    need_program("slurmctld")
    return run(*SLURM, "bash", "-c", script, timeout=120, **options)


def lines(text):
    return sorted(text.splitlines())


def refusal(*arguments, status=1, **options):
    """The one line with which weftrun turns a job down."""
    result = weftrun(*arguments, status=status, **options)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def plan(*arguments, **options):
    return json.loads(weftrun("--dry-run", "--json", *arguments, **options).stdout)


def ranks_by_host(plan):
    hosts = {}
    for rank in plan["ranks"]:
        hosts.setdefault(rank["host"], []).append(rank["rank"])
    return hosts


def read_lines(stream, count):
    return [stream.readline().removesuffix("\n") for _ in range(count)]


def state_of(pid):
    """The kernel's letter for it, and Z also when it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
