"""Running jobs, each within a time limit."""

import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .contestants import Launch


class Failure(Exception):
    """A contestant crashed, got wrong data or ran out of time."""


@dataclass
class Sample:
    value: float  # Microseconds, or KiB of memory.
    line: float = 0  # Microseconds for a cache line between the two ranks just then; 0 if not measured.


class Job:
    def __init__(self, launch: Launch, *command: str | Path, folder: str | None = None) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SLURM_")}
        self.output = tempfile.TemporaryFile("w+", errors="replace")
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [*launch.words, *command],
            cwd=folder,
            env=inherited | launch.env,
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def text(self) -> str:
        self.output.seek(0)
        return self.output.read()

    def ends_within(self, seconds: float) -> bool:
        """Popen.wait with a limit would poll, which is too coarse to time a short job."""
        if self.process.returncode is not None:
            return True
        handle = os.pidfd_open(self.process.pid)
        ended = bool(select.select([handle], [], [], seconds)[0])
        os.close(handle)
        return ended

    def stop(self) -> None:
        for last_word in signal.SIGTERM, signal.SIGKILL:
            if not self.ends_within(0):
                os.killpg(self.process.pid, last_word)
                self.ends_within(2)
        self.process.wait()

    def fail(self, cause: str) -> Failure:
        self.stop()
        lines = [line.strip() for line in self.text().splitlines() if line.strip("-= \t")]
        return Failure(": ".join([cause, " ".join(lines)[:300]]) if lines else cause)

    def finish(self, limit: float) -> Sample:
        """Waits for a clean end, and gives the time since the start."""
        if not self.ends_within(limit):
            raise self.fail(f"took over {limit:g} s")
        taken = time.perf_counter() - self.started
        if self.process.wait() != 0:
            raise self.fail(f"ended with status {self.process.returncode}")
        return Sample(taken * 1e6)

    def launcher_memory(self) -> Sample:
        """The peak sizes of the launcher and of the processes of its name below it, added up."""

        def peak(pid: str, name: str) -> int:
            process = Path("/proc", pid)
            if (process / "comm").read_text() != name:
                return 0
            own = (process / "status").read_text().split("VmHWM:")[1].split()[0]
            children = (process / "task" / pid / "children").read_text().split()
            return int(own) + sum(peak(child, name) for child in children)

        pid = str(self.process.pid)
        return Sample(peak(pid, Path("/proc", pid, "comm").read_text()))


class Resident(Job):
    """A job of mpi_cases that sleeps between orders."""

    def __init__(
        self, launch: Launch, program: Path, ranks: int, flags: list[str], limit: float
    ) -> None:
        self.limit = limit
        self.ranks: list[socket.socket] = []
        # Emulated hosts have a TMPDIR each, but share /tmp.
        with (
            tempfile.TemporaryDirectory(dir="/tmp") as folder,
            socket.socket(socket.AF_UNIX) as listener,
        ):
            listener.bind(f"{folder}/orders")
            listener.listen(ranks)
            super().__init__(launch, program, f"{folder}/orders", *flags)
            deadline = time.monotonic() + 3 * limit
            while len(self.ranks) < ranks:
                if select.select([listener], [], [], 0.1)[0]:
                    self.ranks.append(listener.accept()[0])
                    self.ranks[-1].settimeout(limit)
                elif self.ends_within(0) or time.monotonic() > deadline:
                    raise self.fail("did not start")
        self.version = " ".join(self.answers()[0].split())

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise self.fail(f"took over {self.limit:g} s") from None
        except OSError:
            self.ends_within(1)  # Its last words may give the cause.
            raise self.fail("ended early") from None

    def tell(self, line: str) -> None:
        with self.talking():
            for rank in self.ranks:
                rank.sendall(f"{line}\n".encode())

    def answers(self) -> list[str]:
        with self.talking():
            lines = [rank.recv(4096).decode() for rank in self.ranks]
            if not all(lines):
                raise ConnectionError
        self.tell("")
        return lines

    def order(self, operation: str, size: int, warm_ups: int, turns: int) -> Sample:
        """The time of the slowest rank."""
        self.tell(f"{operation} {size} {warm_ups} {turns}")
        return Sample(*max(tuple(map(float, answer.split())) for answer in self.answers()))

    def close(self) -> None:
        for rank in self.ranks:
            rank.close()
        with suppress(Failure):
            self.finish(3)
