"""Takes the samples of one group. It runs inside the emulated cluster."""

import random
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median

from .contestants import Launch, Mpi
from .jobs import Failure, Job, Resident, Sample
from .plan import Case, Group

WEFT = "weft"
FLOOR = "floor"
STREAM_WINDOW = 64
# A rival stops when it is this many times slower than the best one, after one, two and more rounds.
HOPELESS = (50, 10, 3)

Sampler = Callable[[], Sample]


@dataclass
class Measured:
    """For each contestant, one sample from each round that it took part in."""

    case: Case
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


@dataclass
class Session:
    group: Group
    contestants: dict[str, Mpi]
    programs: dict[str, Path]
    slice_us: float
    limit: float  # Seconds for one sample.
    rate: str
    versions: dict[str, str] = field(default_factory=dict)

    def launch(self, name: str) -> Launch:
        return self.contestants[name].launch(self.group.layout)

    def sampler(self, job: Resident, operation: str, size: int) -> Sampler:
        if operation == "spawn":
            return partial(spawn_once, job, size)
        return Paced(job, operation, size, self.slice_us)


def interleave(case: Case, samplers: dict[str, Sampler], rounds: int) -> Measured:
    """In each round every contestant has a turn, in an order that changes."""
    result = Measured(case)
    playing = list(samplers)
    shuffler = random.Random(1)
    for played in range(rounds):
        for name in shuffler.sample(playing, len(playing)):
            try:
                sample = samplers[name]()
                result.samples.setdefault(name, []).append(sample)
            except Failure as failure:
                result.failures[name] = str(failure)
                playing.remove(name)
        peers = {name: result.samples[name] for name in playing if name not in (WEFT, FLOOR)}
        if peers:
            best = min(median(sample.value for sample in samples) for samples in peers.values())
            for name, samples in peers.items():
                if min(sample.value for sample in samples) > HOPELESS[min(played, 2)] * best:
                    playing.remove(name)
    return result


class Paced:
    """Samples one operation, with as many turns as fill a slice of time."""

    def __init__(self, job: Resident, operation: str, size: int, slice_us: float) -> None:
        self.order = partial(job.order, operation, size)
        self.turn_length = {"stream": STREAM_WINDOW, "one-way": 1}.get(operation, 2)
        self.slice_us = slice_us
        self.turns = 0
        self.warm_ups = 0

    def sample(self) -> Sample:
        sample = self.order(self.warm_ups, self.turns)
        turn = sample.value * self.turn_length
        slow = turn > 10 * self.slice_us
        self.turns = 1 if slow else max(2, min(int(self.slice_us / turn), 50 * self.turns))
        self.warm_ups = 0 if slow else 1 + self.turns // 4
        return sample

    def __call__(self) -> Sample:
        if self.turns == 0:
            # The first samples pay for connections and page faults, and find the pace.
            self.turns = 1
            for _ in range(3):
                if (sample := self.sample()).value > 1e6:
                    return sample  # Beside a second they do not count, and more would take too long.
        return self.sample()


def spawn_once(job: Resident, size: int) -> Sample:
    sample = job.order("spawn", size, 0, 1)
    time.sleep(0.1)  # The child is still ending, and would slow the next contestant.
    return sample


def slowest(samplers: list[Sampler]) -> Sample:
    return max((sampler() for sampler in samplers), key=lambda sample: sample.value)


def add_second_link(rate: str) -> None:
    commands = ["ip link add eth1 netns node1 type veth peer name eth1 netns node2"]
    for i in 1, 2:
        commands += [
            f"ip -n node{i} address add 10.78.0.{i}/24 dev eth1",
            f"ip -n node{i} link set eth1 up",
        ]
    for command in commands:
        subprocess.run(command.split(), check=True)
    for host in "node1", "node2":
        limit = ["root", "tbf", "rate", rate, "burst", "128kb", "latency", "50ms"]
        subprocess.run(["tc", "-n", host, "qdisc", "add", "dev", "eth1", *limit], check=True)


def resident(session: Session) -> list[Measured]:
    group, layout = session.group, session.group.layout
    if group.second_link:
        add_second_link(session.rate)
    flags = ["--floor"] * (layout.ranks == 2 and not layout.hosts) + ["--threads"] * layout.threads
    jobs: dict[str, Resident] = {}
    failures: dict[str, str] = {}
    results = []
    with ExitStack() as stack:
        for name, program in session.programs.items():
            try:
                jobs[name] = Resident(session.launch(name), program, layout.ranks, flags, session.limit)
                stack.callback(jobs[name].close)
                session.versions[name] = jobs[name].version
            except Failure as failure:
                failures[name] = str(failure)

        for case in group.cases:
            samplers = {
                name: session.sampler(job, case.operation, case.size)
                for name, job in jobs.items()
                if name not in failures
            }
            if case.floors and WEFT in samplers:
                floors = [session.sampler(jobs[WEFT], floor, case.size) for floor in case.floors]
                samplers[FLOOR] = partial(slowest, floors)
            results.append(interleave(case, samplers, group.rounds))
            failures |= results[-1].failures
            results[-1].failures = dict(failures)
    return results


def whole_job(launch: Launch, program: Path, limit: float) -> Sample:
    return Job(launch, program).finish(limit)


def whole_jobs(session: Session) -> list[Measured]:
    samplers: dict[str, Sampler] = {
        name: partial(whole_job, session.launch(name), program, session.limit)
        for name, program in session.programs.items()
    }
    return [interleave(case, samplers, session.group.rounds) for case in session.group.cases]


def scaling(session: Session) -> list[Measured]:
    """Weft's rival is Weft with a tenth of the ranks."""
    layout, program = session.group.layout, session.programs[WEFT]

    def sample(case: Case, ranks: int) -> Sample:
        launch = session.contestants[WEFT].launch(replace(layout, ranks=ranks))
        if case.operation == "job":
            return whole_job(launch, program, 3 * session.limit)
        job = Resident(launch, program, ranks, [], session.limit)
        memory = job.launcher_memory()
        job.close()
        return memory

    sizes = {WEFT: layout.ranks, f"{layout.ranks // 10}-ranks": layout.ranks // 10}
    return [
        interleave(
            case, {name: partial(sample, case, n) for name, n in sizes.items()}, session.group.rounds
        )
        for case in session.group.cases
    ]
