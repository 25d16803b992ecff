"""The comparison as Markdown, padded so that it also reads well on a terminal."""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import geometric_mean, median

import rows
from figures import NEAR, UNMEASURED, Comparison, Figures
from libraries import WEFT, WEFT_THREADED
from rows import APIS, TRANSPORTS, Row


def time_text(ns: float | None) -> str:
    if ns is None:
        return ""
    return f"{ns:,.1f}" if ns < 100 else f"{float(f'{ns:.3g}'):,.0f}"


def ratio_text(ratio: float | None, aim: float) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.{2 if ratio >= 0.1 else 3}f}" + (" miss" if ratio > aim else "")


def table(headings: list[str], lines: list[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(headings, *lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def padded(cells: list[str]) -> str:
        rest = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))
        return "| " + " | ".join([cells[0].ljust(widths[0]), *rest]) + " |"

    return "\n".join(map(padded, [headings, rule, *lines]))


def row_table(comparisons: list[Comparison], aim: float) -> Iterator[str]:
    lines = []
    for each in comparisons:
        peer, peer_ns = each.fastest_peer or ("", None)
        ratio = ratio_text(each.ratio, rows.JOB_AIMS.get(each.row, aim))
        lines.append(
            [
                each.row.title,
                time_text(each.weft_ns),
                time_text(peer_ns),
                peer,
                time_text(each.floor_ns),
                ratio,
            ]
        )
    yield table(["Row", "Weft, ns", "Fastest peer, ns", "Which", "Floor, ns", "Ratio"], lines)
    aside = [
        f"{library} at {each.row.title} ({time_text(ns)} ns)"
        for each in comparisons
        for library, ns in each.set_aside_ns.items()
    ]
    if aside:
        yield (
            "Set aside as quicker than the trips over TCP that the operation needs: " + "; ".join(aside) + "."
        )


def scored_sections(
    figures: Figures, chosen: list[Row], transports: list[str], distance: str
) -> Iterator[str]:
    summary = []
    for (api, transport), aim in rows.MEAN_AIMS.items():
        all_rows = [row for row in rows.SCORED if row.api == api]
        comparisons = figures.compare([row for row in all_rows if row in chosen], transport, distance)
        if transport not in transports or not comparisons:
            continue
        title = f"{APIS[api]}, {TRANSPORTS[transport]}"
        yield f"### {title}"
        yield from row_table(comparisons, rows.WORST_AIM)
        if ratios := [each.ratio for each in comparisons if each.ratio]:
            summary.append(
                [
                    title,
                    f"{len(ratios)} of {len(all_rows)}",
                    ratio_text(geometric_mean(ratios), aim),
                    f"{aim:.2f}",
                    ratio_text(max(ratios), rows.WORST_AIM),
                    f"{rows.WORST_AIM:.2f}",
                ]
            )
    if summary:
        yield "### Weft's time over the fastest peer's"
        yield table(["Rows", "Compared", "Geometric mean", "Aim", "Worst row", "Aim"], summary)


def step_section(figures: Figures, chosen: list[Row], transport: str, distance: str) -> Iterator[str]:
    steps, tails = (
        figures.compare([row for row in kind if row in chosen], transport, distance)
        for kind in (rows.STEPS, rows.TAILS)
    )
    yield f"### Steps of applications, {TRANSPORTS[transport]}"
    if ratios := [each.ratio for each in steps if each.ratio]:
        yield from row_table(steps, rows.STEP_WORST_AIM)
        mean = ratio_text(geometric_mean(ratios), rows.STEP_MEAN_AIM)
        yield f"Geometric mean of {len(ratios)} rows: {mean}"
    if tails:
        yield from row_table(tails, math.inf)


def sweep_section(figures: Figures, transport: str, distance: str) -> Iterator[str]:
    comparisons = figures.compare(rows.SWEEP, transport, distance)
    yield f"### Every size, {TRANSPORTS[transport]}"
    yield from row_table(comparisons, rows.SWEEP_AIM)
    steps = [
        (large.weft_ns / small.weft_ns, large.row.size_bytes)
        for small, large in pairwise(comparisons)
        if small.weft_ns and large.weft_ns and large.row.size_bytes == 2 * small.row.size_bytes
    ]
    if steps:
        factor, size_bytes = max(steps)
        yield (
            f"The steepest doubling, to {rows.size_text(size_bytes)}, multiplies Weft's time by "
            f"{ratio_text(factor, rows.DOUBLING_AIM)}; the aim is at most {rows.DOUBLING_AIM:g}."
        )


def threaded_section(figures: Figures, distance: str) -> Iterator[str]:
    lines = []
    for row in rows.THREADED:
        times = figures.medians("shm", row.key, distance)
        if WEFT in times and WEFT_THREADED in times:
            single_ns, multiple_ns = times[WEFT], times[WEFT_THREADED]
            lines.append(
                [
                    row.title,
                    time_text(single_ns),
                    time_text(multiple_ns),
                    ratio_text(multiple_ns / single_ns, rows.THREADED_AIM),
                ]
            )
    if lines:
        yield "### `MPI_THREAD_MULTIPLE` with one active thread, shared memory"
        yield table(["Row", "Single, ns", "Multiple, ns", "Ratio"], lines)


def file_sections(figures: Figures, chosen: list[Row], directories: list[str]) -> Iterator[str]:
    """The kernel's copying outweighs the distance between the CPUs, so all batches count."""
    for directory in directories:
        lines = []
        for row in [row for row in rows.FILE_AIMS if row in chosen]:
            batches = figures.batches[directory, row.key]
            times = {library: median(batch.ns for batch in each) for library, each in batches.items()}
            weft_ns, romio_ns, ompio_ns = (
                min((ns for library, ns in times.items() if library.startswith(name)), default=None)
                for name in (WEFT, "MPICH", "Open MPI")
            )
            peer_ns = min(filter(None, (romio_ns, ompio_ns)), default=None)
            ratio = ratio_text(weft_ns / peer_ns if weft_ns and peer_ns else None, rows.FILE_AIMS[row])
            cells = [time_text(ns and ns / 1e6) for ns in (weft_ns, romio_ns, ompio_ns)]
            lines.append([row.title, *cells, ratio, f"{rows.FILE_AIMS[row]:.2f}"])
        if lines:
            yield f"## Files in {directory}"
            yield table(["Row", "Weft, ms", "ROMIO, ms", "OMPIO, ms", "Ratio", "Aim"], lines)


def distance_text(figures: Figures, distance: str) -> str:
    sharing = "share a cache" if distance == NEAR else "share no cache"
    return f"CPUs that {sharing}, {median(figures.lines_ns(distance)):.0f} ns for a cache line"


def sections(figures: Figures, parts: list[str], chosen: list[Row], transports: list[str]) -> Iterator[str]:
    for distance in figures.distances() if set(parts) - {"jobs", "files", "links"} else []:
        yield f"## {distance_text(figures, distance)}"
        if "rows" in parts:
            yield from scored_sections(figures, chosen, transports, distance)
        for transport in transports if "steps" in parts else []:
            yield from step_section(figures, chosen, transport, distance)
        for transport in transports if "sweep" in parts else []:
            yield from sweep_section(figures, transport, distance)
        if "threads" in parts:
            yield from threaded_section(figures, distance)
    if "jobs" in parts and (
        jobs := figures.compare([row for row in rows.JOB_AIMS if row in chosen], "shm", UNMEASURED)
    ):
        yield "## Whole jobs"
        yield from row_table(jobs, 0)
