"""Jobs that were started apart meet through a port."""

import select
from contextlib import contextmanager

import harness
import pytest
from harness import finish, job, run
from jobs.modex.launchers import RSH, on_hosts

PORTS = harness.program("jobs/spawn/ports")
REFUSAL = "error 12: "


def first_line(process):
    """Reads no further, so that `finish` gets the rest."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([process.stdout], [], [], 60)[0]
        letter = process.stdout.buffer.raw.read(1)
        assert letter, finish(process)
        line += letter
    return line.decode().strip()


@contextmanager
def server(*command, **options):
    process = harness.start(*command, **options)
    try:
        yield process, first_line(process)
    finally:
        process.kill()


def refusals(*names):
    """Every rank of a job of two must get an error for each name."""
    output = job(2, PORTS, "refused", *names, errors="replace").stdout
    assert output.count(REFUSAL) == 2 * len(names), output
    return output


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_server_meets_clients_that_call_at_once(transport):
    env = {"WEFT_TRANSPORT": f"self,{transport}"}
    with server("weftrun", "-n", 2, PORTS, "serve", 2, env=env) as (process, name):
        assert len(name.encode()) <= 255
        alone = harness.start(PORTS, "connect", name, env=env)
        assert job(3, PORTS, "connect", name, env=env).stdout == f"met 2 via {transport}\n" * 3
        assert finish(alone).stdout == f"met 2 via {transport}\n"
        met = sorted(finish(process).stdout.splitlines())
    assert met == [f"met {size} via {transport}" for size in [1, 1, 3, 3]]


@pytest.mark.parametrize("addresses", [0, 12])
def test_jobs_that_each_began_on_one_host_meet_across_hosts(addresses):
    script = f"""
        for i in $(seq {addresses}); do {RSH} node1 ip address add fd00:$i::1/64 dev eth0 nodad; done
        {RSH} node1 {harness.PREFIX}/bin/weftrun -n 2 {PORTS} serve 1 | {{
            read -r name
            {RSH} node2 {harness.PREFIX}/bin/weftrun -n 2 {PORTS} connect $name </dev/null
            cat
        }}
    """
    assert on_hosts("sh", "-ec", script).stdout == "met 2 via tcp\n" * 4


def test_a_name_survives_a_file_with_a_line_ending():
    with server(PORTS, "serve", 1) as (process, name):
        run(PORTS, "connect", name + "\r\n")
        finish(process)


def test_closing_a_port_revokes_its_name_and_no_other():
    with server(PORTS, "revoke") as (process, closed):
        name = first_line(process)
        assert name != closed
        refusals(closed)
        run(PORTS, "connect", name)
        finish(process)


def test_malformed_names_are_errors_and_leave_the_server_waiting():
    with server(PORTS, "serve", 1) as (process, name):
        refusals(
            "", "port", "x" * 100000, "é\t", name[: len(name) // 2], name[:-1], name + "AAAA", name * 2
        )
        run(PORTS, "connect", name)
        finish(process)


@pytest.mark.parametrize("transport", ["sm", "tcp"])
@pytest.mark.parametrize("end", ["finalized", "killed"])
def test_the_name_of_a_job_that_has_ended_is_an_error(transport, end):
    harness.need_root()  # The stale name is dialled where nothing else can have taken its port.
    first = (
        f"{PORTS} serve 0" if end == "finalized" else f"{PORTS} serve 1 & echo $! >$TMPDIR/pid; wait"
    )
    script = f"""
        export WEFT_TRANSPORT=self,{transport}
        ({first}) | {{
            read -r name
            [ {end} = finalized ] || {{ sleep 0.1; kill -KILL $(cat $TMPDIR/pid); }}
            cat
            weftrun -n 2 {PORTS} refused $name
        }}
    """
    assert on_hosts("sh", "-c", script).stdout.count(REFUSAL) == 2
