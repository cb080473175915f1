"""How each MPI builds a program, and how it is started at its best."""

import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from .plan import Layout

BENCH = Path(__file__).resolve().parent.parent


@dataclass
class Launch:
    """A launcher's command line, up to the program, and its environment."""

    words: list[str]
    env: dict[str, str] = field(default_factory=dict)


def crowded(layout: Layout) -> bool:
    return layout.ranks > len(os.sched_getaffinity(0))


def host_list(layout: Layout, slots: bool) -> str:
    suffix = f":{layout.ranks // layout.hosts}" if slots else ""
    return ",".join(f"node{i + 1}{suffix}" for i in range(layout.hosts))


@dataclass
class Mpi(ABC):
    prefix: Path
    suffix: str = ""  # Of Debian's commands, such as mpicc.mpich.

    def tool(self, name: str) -> str:
        return str(self.prefix / "bin" / (name + self.suffix))

    def installed(self) -> bool:
        return Path(self.tool("mpiexec")).exists()

    def compiler(self) -> list[str]:
        """Conda's wrappers want Conda's compiler, and all programs should come from the same one."""
        if self.suffix:
            return [self.tool("mpicc")]
        lib = self.prefix / "lib"
        link = [
            "-Wl,--no-as-needed,--allow-shlib-undefined",
            f"-Wl,-rpath,{lib}",
            str(lib / "libmpi.so"),
        ]
        return ["cc", f"-I{self.headers()}", *link]

    def headers(self) -> Path:
        return self.prefix / "include"

    def build(self, program: Path) -> None:
        sources = [*BENCH.glob("mpi_*.c"), BENCH / "floor.c"]
        subprocess.run(
            [*self.compiler(), "-O2", *map(str, sources), "-o", program], check=True, timeout=120
        )

    def offers(self, layout: Layout) -> bool:
        return True

    def adopt(self, launch: Launch) -> Launch:
        """The same launch, for a binary that was linked with another MPI of this one's ABI."""
        return launch

    @abstractmethod
    def launch(self, layout: Layout) -> Launch: ...


@dataclass
class Weft(Mpi):
    settings: dict[str, str] = field(default_factory=dict)

    def compiler(self) -> list[str]:
        return [self.tool("weftcc")]

    def adopt(self, launch: Launch) -> Launch:
        return Launch([*launch.words, "--replace-mpi"], launch.env)

    def launch(self, layout: Layout) -> Launch:
        words = [self.tool("weftrun"), "-n", str(layout.ranks)]
        if layout.hosts:
            words += ["--host", host_list(layout, slots=True), "--map-by", "node"]
            words += ["--launch-agent", os.environ["RIG_RSH"], "--bind-to", "none"]
        elif crowded(layout) or layout.spawns:
            words += ["--oversubscribe"]
        if layout.transport == "tcp":
            # coll-sm maps its own memory whatever the transport, and the peers are held to sockets.
            return Launch(words, {"WEFT_COLL": "^sm"} | self.settings | {"WEFT_TRANSPORT": "tcp"})
        return Launch(words, self.settings)


@dataclass
class OpenMpi(Mpi):
    ucx: bool = False

    def offers(self, layout: Layout) -> bool:
        return not self.ucx or (layout.transport == "sm" and not layout.hosts)

    def launch(self, layout: Layout) -> Launch:
        words = [self.tool("mpiexec"), "--allow-run-as-root", "-n", str(layout.ranks)]
        shared = "vader" if self.suffix else "sm"
        mca = {"pml": "ob1", "btl": f"self,{shared}"}
        if self.ucx:
            mca = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
            words += ["-x", "UCX_TLS=sm,self"]
        elif layout.hosts:
            mca |= {"btl": f"self,{shared},tcp", "btl_tcp_if_include": "eth0"}
            mca["plm_rsh_agent"] = os.environ["RIG_RSH"]
            words += ["--host", host_list(layout, slots=True), "--map-by", "node"]
        elif layout.transport == "tcp":
            mca |= {"btl": "self,tcp", "btl_tcp_if_include": "lo"}
        if crowded(layout):
            mca["mpi_yield_when_idle"] = "1"
            words += ["--oversubscribe", "--bind-to", "none"]
        return Launch(words + [word for pair in mca.items() for word in ("--mca", *pair)])


class Mpich(Mpi):
    def adopt(self, launch: Launch) -> Launch:
        library = self.prefix / "lib/libmpi.so.12"
        return Launch([*launch.words, "-genv", "LD_PRELOAD", str(library)], launch.env)

    def launch(self, layout: Layout) -> Launch:
        words = [self.tool("mpiexec"), "-n", str(layout.ranks)]
        if layout.hosts:
            words += ["-hosts", host_list(layout, slots=False), "-ppn", "1"]
            return Launch([*words, "-launcher", "ssh", "-launcher-exec", os.environ["RIG_RSH"]])
        words += ["-hosts", "127.0.0.1"]
        if not (crowded(layout) or layout.spawns):
            words += ["-bind-to", "core"]
        tcp = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self"}
        return Launch(words, tcp if layout.transport == "tcp" else {})


class IntelMpi(Mpi):
    def headers(self) -> Path:
        """Its runtime package has no header, and its ABI is MPICH's."""
        return self.prefix.parent / "mpich/include"

    def installed(self) -> bool:
        return super().installed() and self.headers().is_dir()

    def launch(self, layout: Layout) -> Launch:
        words = [self.tool("mpiexec"), "-n", str(layout.ranks)]
        lib = str(self.prefix / "lib")
        env = {"I_MPI_ROOT": str(self.prefix), "LD_LIBRARY_PATH": lib, "I_MPI_FABRICS": "shm"}
        env |= {"PATH": f"{self.prefix / 'bin'}:{os.environ['PATH']}"}
        tcp = {"FI_PROVIDER": "tcp", "FI_PROVIDER_PATH": lib}
        if layout.hosts:
            words += ["-hosts", host_list(layout, slots=False), "-ppn", "1"]
            words += ["-bootstrap", "ssh", "-bootstrap-exec", os.environ["RIG_RSH"]]
            # It cannot see that the hosts share their CPUs.
            env |= tcp | {"I_MPI_FABRICS": "shm:ofi", "FI_TCP_IFACE": "eth0", "I_MPI_PIN": "off"}
            return Launch(words, env | {"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"})
        if layout.transport == "tcp":
            env |= tcp | {"I_MPI_FABRICS": "ofi", "FI_TCP_IFACE": "lo", "I_MPI_COLL_INTRANODE": "pt2pt"}
        return Launch([*words, "-bootstrap", "fork", "-hosts", "127.0.0.1"], env)


def known_peers(folder: Path) -> dict[str, Mpi]:
    return {
        "openmpi": OpenMpi(folder / "openmpi"),
        "openmpi-ucx": OpenMpi(folder / "openmpi", ucx=True),
        "mpich": Mpich(folder / "mpich"),
        "intel": IntelMpi(folder / "intel"),
        "debian-openmpi": OpenMpi(Path("/usr"), ".openmpi"),
        "debian-mpich": Mpich(Path("/usr"), ".mpich"),
    }
