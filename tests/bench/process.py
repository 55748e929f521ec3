"""A process under measurement."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness import PATIENCE, usage

Command = Sequence[str | Path]


@dataclass
class Cost:
    """What a process took for `count` things, from its launch."""

    count: int
    seconds: float
    cpu_seconds: float
    peak_mib: float

    @property
    def per_second(self) -> float:
        return self.count / self.seconds

    @property
    def cpu_ns_each(self) -> float:
        return self.cpu_seconds / self.count * 1e9


class Process:
    """It is killed at the end of its `with` block."""

    def __init__(
        self, command: Command, env: Mapping[str, str] | None = None, output: Path | None = None
    ) -> None:
        self.log_file = tempfile.TemporaryFile()  # noqa: SIM115
        self.launched = time.monotonic()
        with open(output or os.devnull, "wb") as out:
            self.popen = subprocess.Popen(
                command,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=self.log_file,
            )
        self.pid = self.popen.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.popen.kill()
        self.popen.wait()
        self.log_file.close()

    @property
    def age(self) -> float:
        return time.monotonic() - self.launched

    @property
    def log(self) -> str:
        file = self.log_file.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{what}\n{self.log[-2000:]}")

    def wait_for(self, condition: Callable[[], object], what: str, pause: float = 0.05) -> float:
        """Returns the process's age when the condition is first seen to hold."""
        deadline = self.age + PATIENCE
        while not condition():
            if self.popen.poll() is not None:
                raise self.failure(f"it exited with {self.popen.returncode} before {what}")
            if self.age > deadline:
                raise self.failure(f"waited {PATIENCE} s for {what}")
            time.sleep(pause)
        return self.age

    def wait_until_ready(self) -> float:
        return self.wait_for(lambda: " ready " in self.log, "`ready`", pause=0.002)

    def cost(self, count: int) -> Cost:
        return Cost(count, self.age, usage.cpu_seconds(self.pid), usage.peak_mib(self.pid))

    def stop(self) -> None:
        self.popen.terminate()
        if self.popen.wait(PATIENCE) != 0:
            raise self.failure("it did not stop cleanly")


def run_to_end(command: Command, count: int, output: Path | None = None) -> Cost:
    def children_cpu() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    before, peaks = children_cpu(), [0.0]
    with Process(command, output=output) as process:
        # The peak that `getrusage` gives would include this program's, from before the `exec`.
        def has_ended() -> bool:
            with suppress(ProcessLookupError):
                peaks.append(usage.peak_mib(process.pid))
            return process.popen.poll() is not None

        seconds = process.wait_for(has_ended, "its end", pause=0.005)
        if process.popen.returncode != 0:
            raise process.failure(f"it exited with {process.popen.returncode}")
    return Cost(count, seconds, children_cpu() - before, max(peaks))
