"""usage: h5py_client.py write|read PATH   Each rank has every `size`-th column of two matrices."""

import sys

import h5py
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
action, path = sys.argv[1:]
whole = np.arange(200 * 60, dtype="f8").reshape(200, 60)
own = np.s_[:, world.rank :: world.size]

with h5py.File(path, action[0], driver="mpio", comm=world) as file:
    for name, options in {"plain": {}, "packed": {"chunks": (50, 20), "compression": "gzip"}}.items():
        if action == "write":
            matrix = file.create_dataset(name, whole.shape, whole.dtype, **options)
            with matrix.collective:
                matrix[own] = whole[own]
        matrix = file[name]
        with matrix.collective:
            assert (matrix[own] == whole[own]).all()
# In one write, since Hydra mixes the pieces of lines.
sys.stdout.write(MPI.Get_library_version().split()[0] + "\n")
