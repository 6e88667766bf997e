"""calls.c through mpi4py."""

import sys
from array import array

from mpi4py import MPI

BATCHES, BYTES_IN_A_BATCH, MOST_CALLS_IN_A_BATCH = 60, 8 << 20, 2000

world = MPI.COMM_WORLD
rank = world.rank
for size in map(int, sys.argv[1:]):
    calls = min(BYTES_IN_A_BATCH // size + 1, MOST_CALLS_IN_A_BATCH)
    out, into = array("d", range(size // 8)), array("d", range(size // 8))
    pingpong = allreduce = float("inf")
    for _ in range(BATCHES):
        world.Barrier()
        start = MPI.Wtime()
        for _ in range(calls):
            if rank == 0:
                world.Send(out, 1)
            world.Recv(into, 1 - rank)
            if rank == 1:
                world.Send(out, 0)
        middle = MPI.Wtime()
        for _ in range(calls):
            world.Allreduce(out, into)
        pingpong, allreduce = min(pingpong, middle - start), min(allreduce, MPI.Wtime() - middle)
    if rank == 0:
        print(pingpong / calls / 2 * 1e6, allreduce / calls * 1e6)
