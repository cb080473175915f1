"""The sweep: every kind of call, at sizes from 8 B to 16 MiB, in every layout."""

import re
from dataclasses import replace

from .plan import KIB, MIB, TCP, Case, Group, Layout

SIZES = [8, 256, 4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 16 * MIB]
WORST = 1.05

# A group is named SUITE-LAYOUT.
LAYOUTS = {
    "sm2": Layout(),
    "sm3": Layout(ranks=3),
    "sm8": Layout(ranks=8),
    "tcp2": TCP,
    "hosts3": Layout(ranks=3, hosts=3),
}

MPI1 = """PingPong PingPing PingPongAnySource PingPingAnySource Uniband Biband Sendrecv Exchange Barrier
    Bcast Reduce Reduce_local Allreduce Reduce_scatter Reduce_scatter_block Gather Gatherv Scatter
    Scatterv Allgather Allgatherv Alltoall Alltoallv"""
NBC = """Ibarrier Ibcast Ireduce Iallreduce Ireduce_scatter Igather Igatherv Iscatter Iscatterv
    Iallgather Iallgatherv Ialltoall Ialltoallv"""
RMA = """Unidir_put Unidir_get Bidir_put Bidir_get Put_local Get_local Truly_passive_put Accumulate
    Get_accumulate Fetch_and_op Compare_and_swap Put_all_local Get_all_local One_put_all One_get_all
    All_put_all All_get_all Exchange_put Exchange_get"""
OWN = """latency stream echo swap fresh-swap persistent-swap column face structs neighbours barrier
    bcast reduce allreduce fresh-allreduce persistent-allreduce reduce-scatter scan exscan gather
    gatherv scatter scatterv allgather allgatherv alltoall alltoallv dup split"""

# The sizes of those that do not take all.
FEWER_SIZES = {
    **dict.fromkeys(["Barrier", "Ibarrier", "barrier"], [0]),
    **dict.fromkeys(["Fetch_and_op", "Compare_and_swap"], [4]),
    **dict.fromkeys(["dup", "split"], [8]),
    **dict.fromkeys(["Uniband", "Biband", "stream", "column", "face"], SIZES[:5]),
}
# These have two ranks whatever the job has.
PAIRWISE = re.compile(
    "Ping|.*band|.*dir_|..t_local|Truly|.*ccumulate|Fetch|Compare|latency|stream|echo"
)
# These have a block for each rank, and each contestant's buffers have to fit in memory.
SPREAD = re.compile("gather|scatter|toall|_all", re.IGNORECASE)
LARGEST_BUFFER = 48 * MIB


def cases_of(operations: str, layout: Layout) -> list[Case]:
    def suits(operation: str, size: int) -> bool:
        if PAIRWISE.match(operation):
            return layout.ranks == 2
        return not SPREAD.search(operation) or size * layout.ranks <= LARGEST_BUFFER

    return [
        Case(operation, size, WORST)
        for operation in operations.split()
        for size in FEWER_SIZES.get(operation, SIZES)
        if suits(operation, size)
    ]


def groups_of(place: str, layout: Layout) -> dict[str, Group]:
    where = f"{layout.hosts} hosts" if layout.hosts else f"{layout.ranks} ranks over {layout.transport}"
    # MPICH never yields, so with more ranks than two cores each of its calls takes a time slice.
    spinning = () if layout.ranks > 2 else ("mpich",)
    own = Group(
        f"Calls of all kinds, {where}",
        cases_of(OWN, layout),
        layout,
        rounds=5,
        peers=("openmpi", "openmpi-ucx", "intel", "debian-openmpi", *spinning),
        limited_links=False,
        mean_target=0.75 if layout.hosts or layout.transport == "tcp" else 0.6,
    )
    groups = {f"own-{place}": own}
    for suite, operations in {"mpi1": MPI1, "nbc": NBC, "rma": RMA}.items():
        binary = f"IMB-{suite.upper()}"
        groups[f"{suite}-{place}"] = replace(
            own,
            title=f"{binary}, {where}",
            cases=cases_of(operations, layout),
            method="imb",
            rounds=3,
            peers=("intel", *spinning),
            binary=binary,
        )
    if layout.ranks == 2:
        groups[f"threads-{place}"] = replace(
            own,
            title=f"With MPI_THREAD_MULTIPLE, {where}",
            cases=cases_of("latency stream allreduce", layout),
            layout=replace(layout, threads=True),
        )
        groups[f"programs-{place}"] = replace(
            own,
            title=f"Whole runs of Debian's programs, {where}",
            cases=[Case("lammps", 0, WORST), Case("hpcc", 0, WORST)],
            method="application",
            rounds=3,
            peers=("debian-openmpi",),
            mean_target=None,
        )
    return groups


SWEEP = {
    name: group for place, layout in LAYOUTS.items() for name, group in groups_of(place, layout).items()
}
