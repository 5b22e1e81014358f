# SPDX-License-Identifier: MIT
"""PETSc's GMRES with modified Gram-Schmidt, on the five-point Laplacian of a small square."""
from petsc4py import PETSc

SIDE, SOLVES = 64, 200

matrix = PETSc.Mat().createAIJ((SIDE**2, SIDE**2), nnz=5)
for point in range(*matrix.getOwnershipRange()):
    y, x = divmod(point, SIDE)
    matrix[point, point] = 4
    for row, column in (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1):
        if 0 <= row < SIDE and 0 <= column < SIDE:
            matrix[point, row * SIDE + column] = -1
matrix.assemble()
solution, load = matrix.createVecs()
load.set(1)

PETSc.Options().insertString("-ksp_type gmres -ksp_gmres_modifiedgramschmidt -ksp_rtol 1e-10")
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setFromOptions()
for _ in range(SOLVES):
    solver.solve(load, solution)
PETSc.Sys.Print(f"result {solver.getIterationNumber()} {solution.norm():.10g}")
