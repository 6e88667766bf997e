"""Writes and reads an HDF5 table collectively, with the ranks taking turns in strips of columns."""

import h5py
import numpy
from mpi4py import MPI

ROWS, COLUMNS, STRIP, TABLES = 1024, 1024, 16, 8

world = MPI.COMM_WORLD
mine = numpy.s_[:, h5py.MultiBlockSlice(STRIP * world.rank, STRIP * world.size, COLUMNS // STRIP // world.size, STRIP)]
values = numpy.random.default_rng(world.rank).random((ROWS, COLUMNS // STRIP // world.size * STRIP))
with h5py.File("columns.h5", "w", driver="mpio", comm=world) as file:
    for number in range(TABLES):
        table = file.create_dataset(str(number), (ROWS, COLUMNS), "f8")
        with table.collective:
            table[mine] = values
            assert (table[mine] == values).all()
