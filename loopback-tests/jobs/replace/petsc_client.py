"""Solves Poisson's equation, and prints the MPI, the iterations and the solution's norm."""

from mpi4py import MPI
from petsc4py import PETSc

size = 400
matrix = PETSc.Mat().createAIJ([size, size], nnz=3)
for row in range(*matrix.getOwnershipRange()):
    for column, value in ((row - 1, -1), (row, 2.01), (row + 1, -1)):
        if 0 <= column < size:
            matrix[row, column] = value
matrix.assemble()
solution, load = matrix.createVecs()
load.set(1)

solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.solve(load, solution)
assert solver.getConvergedReason() > 0
PETSc.Sys.Print(MPI.Get_library_version().split()[0], solver.its, f"{solution.norm():.8g}")
