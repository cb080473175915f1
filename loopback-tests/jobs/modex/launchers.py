"""Command lines for other projects' launchers, each in a rig, and the check of a ring's output."""

import re

import harness

RING = harness.program("jobs/modex/ring")
HYDRAS = ["hydra4", "hydra5", "intel"]
OPEN_MPIS = ["openmpi4", "openmpi5"]
RSH = "/run/rig/rsh"


def system_program(name):
    harness.need_program(name)
    return name


def mpiexec(name, slots=2):
    """Up to the number of ranks. Ranks fill `slots` on node1, and then as many on node2."""
    harness.need_root()
    hosts = f"node1:{slots},node2:{slots}"
    hydra = ["-launcher", "ssh", "-launcher-exec", RSH, "-hosts", hosts]
    open_mpi = ["--allow-run-as-root", "--bind-to", "none", "-H", hosts]
    match name:
        case "hydra4":
            words = [system_program("mpiexec.mpich"), *hydra]
        case "hydra5":
            words = [harness.peer("mpich") / "bin/mpiexec", *hydra]
        case "intel":
            words = [harness.peer("intel") / "bin/mpiexec.hydra", "-bootstrap", "ssh"]
            words += ["-bootstrap-exec", RSH, "-hosts", "node1,node2", "-ppn", slots]
        case "openmpi4":
            words = [system_program("mpirun.openmpi"), "--mca", "plm_rsh_agent", RSH, *open_mpi]
        case "openmpi5":
            words = [
                harness.peer("openmpi") / "bin/mpirun",
                "--prtemca",
                "plm_ssh_agent",
                RSH,
                *open_mpi,
            ]
    return [*harness.HOSTS, *words]


def in_slurm(*command, **options):
    harness.need_root()
    harness.need_program("slurmctld")
    return harness.run(*harness.SLURM, *command, timeout=120, **options)


def on_hosts(*command, **options):
    harness.need_root()
    return harness.run(*harness.HOSTS, *command, timeout=120, **options)


def ring_of(output, size):
    """Checks that each rank heard its neighbour, and gives (host, program, transport) by rank."""
    line = rf"^rank (\d+) of {size} on (\S+) program (\d+) heard (\d+) sent by (\w+)$"
    found = sorted((int(rank), *rest) for rank, *rest in re.findall(line, output, re.MULTILINE))
    assert [(row[0], int(row[3])) for row in found] == [(r, (r - 1) % size) for r in range(size)], (
        output
    )
    return [(host, int(program), transport) for _, host, program, _, transport in found]


def check_ring_by_host(output, size):
    """The ring spans hosts, and uses shared memory exactly where neighbours share one."""
    ring = ring_of(output, size)
    assert len({host for host, _, _ in ring}) > 1
    for (host, _, transport), (next_host, _, _) in zip(ring, ring[1:] + ring[:1], strict=True):
        assert transport == ("sm" if host == next_host else "tcp"), output
    return ring
