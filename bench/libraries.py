"""How to build the benchmark with each library, and each library's best settings."""

import hashlib
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parent
WEFT = "Weft"
WEFT_THREADED = "Weft, threads"

HARNESS = ("main.cpp", "options.cpp", "trial.cpp")
# The wrapper and the sources of each program.
PROGRAMS = {
    "mpi": ("mpicxx", (*HARNESS, "mpi_rows.cpp", "step_rows.cpp", "file_rows.cpp", "floor_rows.cpp")),
    "shmem": ("oshcxx", (*HARNESS, "shmem_rows.cpp")),
    "job": ("mpicc", ("whole_job.c",)),
}
# conda's wrappers name a compiler that only conda installs.
COMPILERS = {
    f"{owner}_{name}": compiler
    for owner in ("OMPI", "OSHMEM", "MPICH")
    for name, compiler in (("CC", "gcc"), ("CXX", "g++"))
}

Settings = dict[str, str]


@dataclass
class Library:
    """One library with one choice of its inner layers."""

    name: str
    prefix: Path
    settings: dict[str, Settings]  # by transport, and under "job" what is added for whole jobs
    has_shmem: bool = False
    pair_flags: tuple[str, ...] = ()  # the launcher's, for two ranks
    crowd_flags: tuple[str, ...] = ()  # and for more ranks than CPUs
    bench_flags: tuple[str, ...] = ()
    failed_rows: set[tuple[str, str]] = field(default_factory=set)

    def launcher(self, ranks: int, api: str) -> list[str]:
        flags = self.pair_flags if ranks == 2 else self.crowd_flags
        return [
            str(self.prefix / "bin" / ("oshrun" if api == "shmem" else "mpirun")),
            *flags,
            "-n",
            str(ranks),
        ]

    def program(self, kind: str, work_dir: Path) -> Path:
        """Builds one of PROGRAMS with this library's wrapper, unless these sources were built before."""
        wrapper, sources = PROGRAMS[kind]
        digest = hashlib.sha256(bytes(self.prefix))
        for path in [*(SOURCE_DIR / name for name in sources), *sorted(SOURCE_DIR.glob("*.hpp"))]:
            digest.update(path.read_bytes())
        target = work_dir / f"{kind}-{digest.hexdigest()[:12]}"
        if not target.exists():
            standard = [] if wrapper == "mpicc" else ["-std=c++17"]
            subprocess.run(
                [
                    str(self.prefix / "bin" / wrapper),
                    "-O2",
                    *standard,
                    *sources,
                    f"-Wl,-rpath,{self.prefix / 'lib'}",
                    "-o",
                    str(target),
                ],
                cwd=SOURCE_DIR,
                env=COMPILERS | dict(os.environ),
                check=True,
            )
        return target


def weft(prefix: Path) -> list[Library]:
    settings: dict[str, Settings] = {"shm": {}, "tcp": {"WEFT_TRANSPORTS": "tcp"}}
    return [
        Library(WEFT, prefix, settings, has_shmem=True),
        Library(WEFT_THREADED, prefix, settings, bench_flags=("--thread-multiple",)),
    ]


UCX_OVER_TCP = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}


def mca(**parameters: str) -> Settings:
    return {f"OMPI_MCA_{name}": value for name, value in parameters.items()}


def open_mpi(prefix: Path) -> list[Library]:
    common = mca(opal_common_ucx_tls="any", opal_common_ucx_devices="any", io="ompio")
    ucx = common | mca(pml="ucx", osc="ucx")
    ob1 = common | mca(pml="ob1")
    ob1_settings = {
        "shm": ob1 | mca(btl="sm,self"),
        "tcp": ob1 | UCX_OVER_TCP | mca(btl="tcp,self", btl_tcp_if_include="lo", osc="^sm", coll="^sm"),
        "job": mca(osc="sm", coll="^ucc"),
    }
    pair = ("--allow-run-as-root",)
    crowd = (*pair, "--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1")
    return [
        Library("Open MPI, ob1", prefix, ob1_settings, pair_flags=pair, crowd_flags=crowd),
        Library("Open MPI, UCX", prefix, {"shm": ucx, "tcp": ucx | UCX_OVER_TCP}, True, pair, crowd),
    ]


def mpich(prefix: Path) -> list[Library]:
    remote = {"MPIR_CVAR_NOLOCAL": "1"}
    ofi = {"MPIR_CVAR_CH4_NETMOD": "ofi"}
    ofi_over_tcp = ofi | remote | {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    pair = ("-bind-to", "core")
    return [
        Library("MPICH, UCX", prefix, {"shm": {}, "tcp": remote | UCX_OVER_TCP}, pair_flags=pair),
        Library("MPICH, libfabric", prefix, {"shm": ofi, "tcp": ofi_over_tcp}, pair_flags=pair),
    ]
