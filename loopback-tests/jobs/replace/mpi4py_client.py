"""Run by test_clients.py, in the Python that has mpi4py."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size

assert world.sendrecv({"from": rank}, dest=right, source=left) == {"from": left}
request = world.isend(list(range(50_000)), dest=right)
assert world.recv(source=left) == list(range(50_000))
request.wait()
assert world.bcast("text" if rank == 0 else None) == "text"
assert world.allgather((rank, "x" * rank)) == [(r, "x" * r) for r in range(size)]
assert world.allreduce([rank]) == list(range(size))

numbers, total = np.arange(100_000.0), np.empty(100_000)
world.Iallreduce(numbers, total).Wait()
assert (total == size * numbers).all()

matrix = np.full((4, 4), rank, dtype=np.int32)
column = MPI.INT32_T.Create_vector(4, 1, 4).Commit()
world.Sendrecv_replace([matrix, 1, column], dest=right, source=left)
assert (matrix == [left, rank, rank, rank]).all()

ring = world.Create_dist_graph_adjacent([left], [right])
assert ring.neighbor_allgather(rank) == [left]

window = MPI.Win.Allocate(8, comm=world)
window.Fence()
window.Put(np.array([rank], dtype=np.int64), right)
window.Fence()
assert np.frombuffer(window, dtype=np.int64)[0] == left
window.Free()

if rank == 0:
    print(MPI.Get_library_version())
