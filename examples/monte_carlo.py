"""Estimates pi with mpi4py, using a pickled object, a window and NumPy buffers.

mpirun -n 4 python monte_carlo.py
"""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
plan = world.bcast({"batches": 40, "points": 50_000} if world.rank == 0 else None)

# Ranks draw batch numbers from a counter on rank 0, so a faster rank does more of them.
counter = MPI.Win.Allocate(8, comm=world)
np.frombuffer(counter.tomemory(), dtype=np.int64)[0] = 0
world.Barrier()


def next_batch() -> int:
    drawn = np.zeros(1, dtype=np.int64)
    counter.Lock(0, MPI.LOCK_SHARED)
    counter.Fetch_and_op(np.ones(1, dtype=np.int64), drawn, 0, op=MPI.SUM)
    counter.Unlock(0)
    return int(drawn[0])


totals = np.zeros(2, dtype=np.int64)  # points inside the circle, and all points
while (batch := next_batch()) < plan["batches"]:
    x, y = np.random.default_rng(batch).random((2, plan["points"]))
    totals += (np.count_nonzero(x * x + y * y < 1), plan["points"])
world.Allreduce(MPI.IN_PLACE, totals)
counter.Free()

estimate = 4 * totals[0] / totals[1]
if totals[1] != plan["batches"] * plan["points"] or abs(estimate - np.pi) > 0.01:
    raise SystemExit(f"wrong result: {estimate} from {totals[1]} points")
if world.rank == 0:
    print(f"pi is about {estimate:.4f}, on {world.size} ranks of {MPI.Get_library_version()}")
