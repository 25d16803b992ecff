#!/usr/bin/env python3
"""Runs weft-bench under Weft, Open MPI and MPICH in turn, and prints Weft's time over the fastest peer's."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import libraries
import plots
import report
import rows
from figures import Figures
from libraries import WEFT, WEFT_THREADED, Library
from rows import Row
from runner import Entry, Runner

PARTS = ["rows", "steps", "sweep", "threads", "jobs", "files", "links"]
BUILD_DIR = libraries.SOURCE_DIR.parent / "build"


def prefix(text: str) -> Path:
    path = Path(text).resolve()
    if not (path / "bin" / "mpirun").exists():
        raise argparse.ArgumentTypeError(f"there is no {path}/bin/mpirun")
    return path


def positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text}: {error}") from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    for name, variable in (("weft", "BENCH_WEFT"), ("open-mpi", "BENCH_OPEN_MPI"), ("mpich", "BENCH_MPICH")):
        add(
            f"--{name}",
            type=prefix,
            metavar="PREFIX",
            default=os.environ.get(variable),
            help=f"where it is installed (${variable})",
        )
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure (all)")
    add(
        "--only",
        type=pattern,
        metavar="REGEX",
        default="",
        help="only rows such as pingpong:8 or allreduce:8@32 that match",
    )
    add("--transport", choices=list(rows.TRANSPORTS), help="only this one")
    add(
        "--directories",
        nargs="+",
        type=lambda text: str(Path(text).resolve()),
        metavar="DIRECTORY",
        default=["/var/tmp", "/dev/shm"],
        help="time the file rows in each of these (/var/tmp /dev/shm)",
    )
    add("--rounds", type=positive, default=3, help="turns that each library takes (3)")
    add("--batches", type=positive, default=3, help="batches of each row in a turn (3)")
    add(
        "--limit",
        type=positive,
        metavar="SECONDS",
        default=60,
        help="end a job that is silent for this long (60)",
    )
    add("--save", type=Path, metavar="FILE", help="keep every batch")
    add(
        "--load",
        type=Path,
        metavar="FILE",
        help="take the floors, and the libraries that do not run now, from there",
    )
    add(
        "--plots",
        type=Path,
        metavar="DIRECTORY",
        help="write ratios.svg, latency.svg and bandwidth.svg there",
    )
    add(
        "--work",
        type=Path,
        metavar="DIRECTORY",
        default=BUILD_DIR / "compare",
        help="build there (build/compare)",
    )
    add(
        "--host-network",
        action="store_true",
        help="do not move into a network namespace that has only loopback",
    )
    arguments = parser.parse_args()
    if not (arguments.weft or arguments.open_mpi or arguments.mpich or arguments.load):
        parser.error("name at least one of --weft, --open-mpi, --mpich and --load")
    return arguments


def isolate_network() -> None:
    """Starts this program again where the peers can find no interface but loopback."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = 'ip link set lo up && exec "$@" --host-network'
    os.execvp("unshare", ["unshare", "--net", *as_root, "sh", "-c", script, "sh", sys.executable, *sys.argv])


def entries_of(contenders: list[Library], turn: list[Row]) -> list[Entry]:
    return [Entry(library.name, library, turn) for library in contenders if library.name != WEFT_THREADED]


def measure_round(
    runner: Runner,
    contenders: list[Library],
    parts: list[str],
    chosen: list[Row],
    transports: list[str],
    with_floors: bool,
) -> None:
    scored = [row for row in rows.SCORED if row in chosen and "rows" in parts]
    swept = [row for row in rows.SWEEP if row in chosen and "sweep" in parts]
    threaded = [row for row in rows.THREADED if row in chosen and "threads" in parts]
    steps = [row for row in rows.STEPS + rows.TAILS if row in chosen and "steps" in parts]
    paired = list(dict.fromkeys(scored + swept + [row for row in steps if not row.has_threads]))
    if with_floors and paired:
        runner.time_floors(contenders[0], paired, transports)
    for transport in transports:
        for api in rows.APIS:
            entries = []
            for library in contenders:
                own = threaded if transport == "shm" and library.name in (WEFT, WEFT_THREADED) else []
                turn = own if library.name == WEFT_THREADED else list(dict.fromkeys(paired + own))
                if api == "mpi" or library.has_shmem:
                    entries.append(Entry(library.name, library, [row for row in turn if row.api == api]))
            runner.time_in_turns(entries, transport)
        # Jobs of their own, since they ask for MPI_THREAD_MULTIPLE.
        runner.time_in_turns(entries_of(contenders, [row for row in steps if row.has_threads]), transport)
    for row in rows.JOB_AIMS if "jobs" in parts and "shm" in transports else []:
        for library in contenders:
            if row in chosen and library.name != WEFT_THREADED:
                runner.time_job(library, row)
        if with_floors and row.name == rows.WHOLE_JOB and row in chosen:
            runner.time_job_floor(row)


def measure_links(weft: Path) -> str:
    """These are against the link's limit, so no peer takes part."""
    if os.geteuid() != 0:
        return "The limited links are skipped, since making hosts needs root."
    command = [libraries.SOURCE_DIR / "limited-links", weft]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return f"## Time over the link's limit\n\n```\n{lines}```"


def main() -> int:
    arguments = parse_arguments()
    contenders = [
        *(libraries.weft(arguments.weft) if arguments.weft else []),
        *(libraries.open_mpi(arguments.open_mpi) if arguments.open_mpi else []),
        *(libraries.mpich(arguments.mpich) if arguments.mpich else []),
    ]
    known = [*rows.SCORED, *rows.STEPS, *rows.TAILS, *rows.SWEEP, *rows.JOB_AIMS, *rows.FILE_AIMS]
    chosen = [row for row in known if arguments.only.search(row.key)]
    if not chosen:
        raise ValueError(f"no row matches {arguments.only.pattern}")
    if contenders and not arguments.host_network:
        isolate_network()
    transports = [arguments.transport] if arguments.transport else list(rows.TRANSPORTS)
    directories = arguments.directories if "files" in arguments.parts else []

    figures = Figures()
    if arguments.load:
        figures.load(arguments.load, leave_out={library.name for library in contenders})
    arguments.work.mkdir(parents=True, exist_ok=True)
    runner = Runner(figures, arguments.work.resolve(), arguments.batches, arguments.limit)
    for turn in range(arguments.rounds if contenders else 0):
        print(f"round {turn + 1} of {arguments.rounds}", file=sys.stderr)
        measure_round(runner, contenders, arguments.parts, chosen, transports, with_floors=not arguments.load)
        for directory in directories:
            runner.time_in_turns(
                entries_of(contenders, [row for row in rows.FILE_AIMS if row in chosen]), directory
            )
        if arguments.save:
            figures.save(arguments.save)

    sections = report.sections(figures, arguments.parts, chosen, transports)
    links = [measure_links(arguments.weft)] if "links" in arguments.parts and arguments.weft else []
    print(
        "\n\n".join(
            [*sections, *report.file_sections(figures, chosen, directories), *links, *runner.failures]
        )
    )
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
        plots.draw(figures, arguments.plots, with_sweeps="sweep" in arguments.parts)
    return 1 if any(failure.startswith(WEFT) for failure in runner.failures) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare.py: {error}")
