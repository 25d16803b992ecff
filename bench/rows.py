"""The rows on which Weft is compared, and the ratios that it aims for."""

from dataclasses import dataclass
from enum import Enum

KIB = 1024
MIB = 1024 * KIB
TRANSPORTS = {"shm": "shared memory", "tcp": "TCP"}
APIS = {"mpi": "MPI", "shmem": "OpenSHMEM"}


class Wait(Enum):
    """What one operation cannot finish without."""

    NOTHING = 0
    ONE_WAY = 1
    ROUND_TRIP = 2  # over a network; in shared memory the target's CPU has no part


@dataclass(frozen=True)
class Row:
    """A row of weft-bench at one size, or the whole job."""

    name: str
    size_bytes: int
    title: str
    wait: Wait = Wait.NOTHING
    ranks: int = 2

    @property
    def argument(self) -> str:
        return f"{self.name}:{self.size_bytes}"

    @property
    def key(self) -> str:
        return self.argument if self.ranks == 2 else f"{self.argument}@{self.ranks}"

    @property
    def has_threads(self) -> bool:
        return self.name.startswith("threads-")

    @property
    def api(self) -> str:
        return "shmem" if self.name.startswith("shmem-") else "mpi"


def size_text(size_bytes: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size_bytes >= unit:
            return f"{size_bytes // unit} {name}"
    return f"{size_bytes} B"


def sized(name: str, title: str, wait: Wait, *sizes: int) -> list[Row]:
    return [Row(name, size, f"{title}, {size_text(size)}", wait) for size in sizes]


SCORED = [
    *sized("pingpong", "Ping-pong", Wait.ONE_WAY, 8, KIB, 64 * KIB, MIB, 16 * MIB),
    *sized("sendrecv-fresh", "Sendrecv of fresh data", Wait.ONE_WAY, 16 * KIB, MIB),
    *sized("stream", "64 Isends, per message", Wait.NOTHING, 8, 128 * KIB),
    Row("reverse", 8, "2,048 receives met in reverse"),
    Row("sendrecv-strided", 64 * KIB, "Sendrecv of 8,192 strided doubles", Wait.ONE_WAY),
    Row("barrier", 0, "Barrier", Wait.ONE_WAY),
    *sized("allreduce", "Allreduce", Wait.ONE_WAY, 8, 64 * KIB, 4 * MIB),
    *sized("bcast", "Broadcast", Wait.ONE_WAY, MIB),
    *sized("alltoall", "All-to-all", Wait.ONE_WAY, 64 * KIB),
    *sized("put", "Put and flush", Wait.ROUND_TRIP, 8),
    Row("fetch-op", 8, "Fetch-and-op and flush", Wait.ROUND_TRIP),
    Row("fetch-op-malloc", 8, "Fetch-and-op, malloc memory", Wait.ROUND_TRIP),
    Row("lock-put-unlock", 8, "Lock, put, unlock", Wait.ROUND_TRIP),
    Row("shmem-pingpong", 8, "Put and wait, heap", Wait.ONE_WAY),
    Row("shmem-pingpong-static", 8, "Put and wait, static", Wait.ONE_WAY),
    Row("shmem-p", 8, "1,000 scattered p, per put"),
    Row("shmem-g", 8, "g", Wait.ROUND_TRIP),
    Row("shmem-fetch-add", 8, "Fetch-add, heap", Wait.ROUND_TRIP),
    Row("shmem-fetch-add-static", 8, "Fetch-add, static", Wait.ROUND_TRIP),
    *sized("shmem-put", "Put and quiet", Wait.ROUND_TRIP, MIB),
    Row("shmem-iput", 8 * KIB, "iput of 1,024 longs and quiet", Wait.ROUND_TRIP),
    Row("shmem-barrier", 0, "barrier_all", Wait.ONE_WAY),
    *sized("shmem-sum", "Sum of doubles", Wait.ONE_WAY, 8, 64 * KIB),
    Row("shmem-lock", 0, "Lock and unlock, both PEs", Wait.ROUND_TRIP),
    Row("shmem-malloc", KIB, "shmem_malloc and shmem_free", Wait.ONE_WAY),
]
MEAN_AIMS = {("mpi", "shm"): 0.65, ("shmem", "shm"): 0.25, ("mpi", "tcp"): 0.70, ("shmem", "tcp"): 0.35}
WORST_AIM = 1.05

# What applications do between and beside their messages. They have no floor that these tools know.
STEPS = [
    *sized("after-waiting", "Ping-pong after 10 ms of waiting", Wait.ROUND_TRIP, 8),
    *sized("after-computing", "Allreduce after 10 ms of computing", Wait.ONE_WAY, 8),
    *sized("overlap", "Exchange around 200 µs of computing", Wait.NOTHING, 200 * KIB),
    *sized("overlap-allreduce", "Iallreduce around 200 µs of computing", Wait.NOTHING, 8, 200 * KIB),
    *sized("exchange", "Irecv, Isend and Waitall", Wait.ONE_WAY, 200 * KIB),
    *sized("pingpong-probe", "Ping-pong by Iprobe", Wait.ONE_WAY, 8),
    *sized("pingpong-test", "Ping-pong by Test", Wait.ONE_WAY, 8),
    *sized("threads-pingpong", "Ping-pong beside 16 waiting threads", Wait.ONE_WAY, 8),
    *sized("self", "Message to oneself", Wait.NOTHING, 8, 64 * KIB),
    *sized("allgatherv", "Allgatherv", Wait.ONE_WAY, 8, 32 * KIB),
    *sized("alltoall", "All-to-all", Wait.ONE_WAY, 8),
    *sized("alltoallv", "Alltoallv", Wait.ONE_WAY, 8, 32 * KIB),
    *sized("scan", "Scan", Wait.NOTHING, 8, 32 * KIB),
    *sized("neighbours", "Neighbour all-to-all", Wait.ONE_WAY, 8, 32 * KIB),
    Row("split", 8, "Split, 30 allreduces and free"),
    Row("type-vector", 0, "Make a vector type"),
    Row("type-struct", 0, "Make a struct type"),
    Row("type-subarray", 0, "Make a subarray type"),
    Row("type-indexed", 0, "Make an indexed type of 1,000 blocks"),
    *sized("alloc-mem", "Alloc_mem, fill and free", Wait.NOTHING, 128 * KIB, 4 * MIB),
    *sized("accumulate", "Accumulate after a fetch-and-op", Wait.ROUND_TRIP, MIB),
    Row("shmem-lock-handover", 0, "A lock from a PE that goes on to compute"),
]
STEP_MEAN_AIM, STEP_WORST_AIM = 0.80, 1.2

TAILS = [
    Row("burst-tail", 8, "The last of 12 sends, then computing"),
    Row("shmem-burst-tail", 8, "The last of 12 puts, then computing"),
]

WHOLE_JOB = "whole-job"
JOB_AIMS = {
    Row(WHOLE_JOB, 0, "Whole job, 2 ranks"): 0.25,
    Row(WHOLE_JOB, 0, "Whole job, 64 ranks", ranks=64): 0.25,
    Row("allreduce", 8, "Allreduce among 32 ranks on 2 CPUs", ranks=32): 0.50,
}

SWEEP = sized("pingpong", "Ping-pong", Wait.ONE_WAY, 0, *(1 << bits for bits in range(27)))
SWEEP_AIM = 1.1
DOUBLING_AIM = 3.0

FILE_AIMS = {
    Row("file-write", 32 * MIB, "Contiguous write"): 1.05,
    Row("file-write-all", 32 * MIB, "Contiguous collective write"): 1.05,
    Row("file-write-new", 32 * MIB, "Contiguous collective write, empty file"): 1.05,
    Row("file-read", 32 * MIB, "Contiguous read"): 1.05,
    Row("file-read-all", 32 * MIB, "Contiguous collective read"): 1.05,
    Row("file-write-cyclic", 32 * MIB, "Block-cyclic write, 32 by 32"): 0.7,
    Row("file-write-cyclic-fine", MIB, "Block-cyclic write, 4 by 4, 1 MiB"): 0.7,
    Row("file-write-cyclic-new", 32 * MIB, "Block-cyclic write, 32 by 32, empty file"): 0.7,
    Row("file-read-cyclic", 32 * MIB, "Block-cyclic read"): 1.05,
}

THREADED = [row for row in SCORED if row.api == "mpi" and row.size_bytes == 8]
THREADED_AIM = 1.2
