"""Jobs under a time limit: one that runs to its end, and a pair of ranks that runs a row when told to."""

import os
import select
import signal
import subprocess
import tempfile
from pathlib import Path

from figures import Batch
from libraries import Library, Settings
from rows import TRANSPORTS, Row


class JobError(Exception):
    pass


class Job:
    def __init__(self, command: list[str], settings: Settings, limit_seconds: float) -> None:
        self.limit_seconds = limit_seconds
        self.folder = tempfile.TemporaryDirectory()
        self.errors = Path(self.folder.name, "errors")
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                command,
                env={**os.environ, **settings},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                start_new_session=True,
            )

    def next_line(self) -> str:
        """Empty at the end."""
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], self.limit_seconds)[0]:
            raise JobError(f"no answer in {self.limit_seconds:g} s")
        return self.process.stdout.readline().decode(errors="replace")

    def finish(self) -> list[str]:
        """Returns the rest of the output."""
        lines = list(iter(self.next_line, ""))
        if self.process.wait() != 0:
            text = self.errors.read_text(errors="replace")
            reason = next((line for line in text.splitlines() if any(map(str.isalpha, line))), "")
            raise JobError(f"status {self.process.returncode}: {reason}")
        return lines

    def close(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)
        self.process.wait()
        self.folder.cleanup()


class Pair:
    """Two ranks of weft-bench, asleep between the rows."""

    def __init__(
        self, library: Library, setting: str, rows: list[Row], work_dir: Path, batches: int, limit: float
    ) -> None:
        """The setting is a transport, or for file rows their directory."""
        transport = setting if setting in TRANSPORTS else "shm"
        self.batches = batches
        self.folder = tempfile.TemporaryDirectory(dir=work_dir)
        fifo = Path(self.folder.name, "turns")
        os.mkfifo(fifo)
        self.turns = os.open(fifo, os.O_RDWR)
        command = [
            *library.launcher(2, rows[0].api),
            str(library.program(rows[0].api, work_dir)),
            *library.bench_flags,
            f"--batches={batches}",
            f"--line-file={self.folder.name}/line",
            f"--turns={fifo}",
            *([] if setting in TRANSPORTS else [f"--directory={setting}"]),
            *(row.argument for row in rows),
        ]
        self.job = Job(command, library.settings[transport], limit)
        self.is_ready = False

    def next_fields(self) -> list[str]:
        for line in iter(self.job.next_line, ""):
            if line.count(",") == 4:
                return line.split(",")
        self.job.finish()
        raise JobError("it ended early")

    def await_start(self) -> None:
        while not self.is_ready:
            self.is_ready = self.next_fields()[0] == "row"

    def time_next_row(self) -> list[Batch]:
        self.await_start()
        os.write(self.turns, b"go")
        return [Batch(*map(float, self.next_fields()[2:])) for _ in range(self.batches)]

    def close(self) -> None:
        self.job.close()
        os.close(self.turns)
        self.folder.cleanup()

    def finish(self) -> None:
        os.write(self.turns, b"go")
        self.job.finish()
