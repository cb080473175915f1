"""Samples from other people's binaries: the Intel MPI Benchmarks, LAMMPS and HPCC."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from itertools import count
from pathlib import Path

from .contestants import BENCH
from .jobs import Failure, Job, Sample
from .measure import WEFT, Measured, Session, interleave
from .plan import Case

# A run has several samples, and IMB's own warm-ups.
RUN_LIMIT = 5
# The first of these that a table has. With t_ovrl, a rank computes for a time of its own choosing.
IMB_COLUMNS = ("t[usec]", "t_max[usec]", "t_pure[usec]", "Msg/sec")
# IMB prints hundredths of a microsecond.
IMB_RESOLUTION = 0.01

APPLICATIONS = {
    "lammps": (["lmp", "-in", "in.lammps"], "log.lammps", "Total wall time"),
    "hpcc": (["hpcc"], "hpccoutf.txt", "Success=1"),
}


def parse_imb(text: str) -> dict[Case, float]:
    """Microseconds by benchmark and size. Of a benchmark's modes, the last one counts."""
    times = {}
    for name, table in re.findall(r"# Benchmarking (\w+)(.*?)(?=# Benchmarking|\Z)", text, re.DOTALL):
        head = " ".join(re.findall(r".*#repetitions.*", table)).split()
        for line in re.findall(r"^[ \d.]+\d$", table, re.MULTILINE):
            row = dict(zip(head, map(float, line.split()), strict=False))
            column = next(column for column in IMB_COLUMNS if column in row)
            time = 1e6 / max(row[column], 1) if column == "Msg/sec" else row[column]
            times[Case(name, int(row.get("#bytes", 0)))] = max(time, IMB_RESOLUTION)
    return times


def imb(session: Session) -> list[Measured]:
    """One run of the binary gives a sample of each size of one benchmark."""
    group = session.group
    if "intel" not in session.contestants:
        return []
    binary = session.contestants["intel"].tool(group.binary)
    lengths = session.programs[WEFT].with_name("imb-lengths")
    # It repeats a call up to 1,000 times, but moves at most 32 MB. Lengths past -msglog are cut short.
    options = ["-msglog", "24", "-msglen", str(lengths), "-iter", "1000,32,100"]
    options += ["-npmin", str(group.layout.ranks)]

    @cache
    def run(name: str, operation: str, _round: int) -> dict[Case, float]:
        sizes = [case.size for case in group.cases if case.operation == operation]
        lengths.write_text("".join(f"{size}\n" for size in sizes))
        job = Job(session.contestants[name].adopt(session.launch(name)), binary, *options, operation)
        job.finish(RUN_LIMIT * session.limit)
        return parse_imb(job.text())

    failed: dict[tuple[str, str], Failure] = {}

    def sample(name: str, case: Case, rounds: Iterator[int]) -> Sample:
        if (name, case.operation) not in failed:
            try:
                return Sample(run(name, case.operation, next(rounds))[Case(case.operation, case.size)])
            except Failure as failure:
                failed[name, case.operation] = failure
            except KeyError:
                raise Failure(f"printed no time for {case.name}") from None
        raise failed[name, case.operation]

    return [
        interleave(
            case,
            {name: partial(sample, name, case, count()) for name in session.contestants},
            group.rounds,
        )
        for case in group.cases
    ]


def applications(session: Session) -> list[Measured]:
    def sample(name: str, case: Case) -> Sample:
        command, report, success = APPLICATIONS[case.operation]
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(BENCH / "inputs", folder, dirs_exist_ok=True)
            job = Job(session.contestants[name].adopt(session.launch(name)), *command, folder=folder)
            taken = job.finish(RUN_LIMIT * session.limit)
            if success not in Path(folder, report).read_text():
                raise job.fail(f"{report} does not say {success}")
        return taken

    return [
        interleave(
            case,
            {name: partial(sample, name, case) for name in session.contestants},
            session.group.rounds,
        )
        for case in session.group.cases
        if shutil.which(APPLICATIONS[case.operation][0][0])
    ]
