"""CuPy's arrays through mpi4py on two ranks: checks them, and then times them."""

import statistics
import time
from collections.abc import Callable
from importlib import import_module

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, OTHER = WORLD.rank, 1 - WORLD.rank
WORLD.Barrier()
# The driver is loaded only now, when MPI is running.
cupy = import_module("cupy")
cupy.cuda.Device(RANK % cupy.cuda.runtime.getDeviceCount()).use()
assert "cuda" in WORLD.Get_info()["mpi_memory_alloc_kinds"].split(",")


def check(count: int) -> None:
    steps = cupy.arange(count, dtype="f8")
    result = cupy.empty_like(steps)
    WORLD.Sendrecv(steps + RANK, OTHER, recvbuf=result)
    assert (result == steps + OTHER).all()
    for _ in range(2):
        WORLD.Allreduce(steps + RANK, result)
        assert (result == 2 * steps + 1).all()
    window = MPI.Win.Create(result, comm=WORLD)
    window.Fence()
    window.Accumulate(steps, OTHER)
    window.Fence()
    assert (result == 3 * steps + 1).all()
    window.Free()


def check_default_stream() -> None:
    """Data that a slow kernel in the default stream has yet to write is waited for."""
    source = """extern "C" __global__ void late(int *out, int value) {
        for (long long start = clock64(); clock64() - start < 100000000;) {}
        out[threadIdx.x] = value;
    }"""
    for count in [256, 1 << 20]:
        data = cupy.zeros(count, dtype="i4")
        if RANK == 0:
            cupy.RawKernel(source, "late")((1,), (256,), (data, cupy.int32(7)))
            WORLD.Send(data, OTHER)
        else:
            WORLD.Recv(data, OTHER)
        assert (data[:256] == 7).all()


def microseconds(action: Callable[[], object]) -> float:
    def once() -> float:
        WORLD.Barrier()
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return 1e6 * statistics.median(once() for _ in range(31))


def measure(size: int) -> None:
    data = cupy.random.random(size // 4, dtype="f4")
    result = cupy.empty_like(data)
    cupy.cuda.get_current_stream().synchronize()
    message = microseconds(lambda: WORLD.Recv(result, OTHER) if RANK else WORLD.Ssend(data, OTHER))
    allreduce = microseconds(lambda: WORLD.Allreduce(data, result))
    if RANK == 0:
        print(f"CuPy, {size:8} bytes: message {message:7.1f} us, allreduce {allreduce:7.1f} us")


for count in [1, 5000, 1 << 21]:
    check(count)
check_default_stream()
for size in [8, 1 << 20, 64 << 20]:
    measure(size)
