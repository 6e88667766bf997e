"""Solves Poisson's equation on a square by conjugate gradients, many times. Each rank has a band of rows."""

import numpy
from mpi4py import MPI

SIDE, SOLVES = 128, 40

world = MPI.COMM_WORLD
above, below = world.Create_cart([world.size]).Shift(0, 1)
shape = (SIDE // world.size, SIDE)
padded = numpy.zeros((shape[0] + 2, SIDE + 2))


def laplacian(band: numpy.ndarray) -> numpy.ndarray:
    padded[1:-1, 1:-1] = band
    world.Sendrecv(padded[1], above, recvbuf=padded[-1], source=below)
    world.Sendrecv(padded[-2], below, recvbuf=padded[0], source=above)
    return 4 * band - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]


def dot(left: numpy.ndarray, right: numpy.ndarray) -> float:
    return world.allreduce(float(numpy.vdot(left, right)))


for _ in range(SOLVES):
    solution, residual, direction = numpy.zeros(shape), numpy.ones(shape), numpy.ones(shape)
    size = dot(residual, residual)
    while size > 1e-12:
        image = laplacian(direction)
        step = size / dot(direction, image)
        solution += step * direction
        residual -= step * image
        last, size = size, dot(residual, residual)
        direction = residual + size / last * direction
    assert numpy.allclose(laplacian(solution), 1)
