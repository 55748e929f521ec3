"""What a running process has used, going by Linux."""

import os
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return status(pid, "VmHWM") / 1024


def resident_mib(pid: int) -> float:
    return status(pid, "VmRSS") / 1024


def threads(pid: int) -> int:
    return status(pid, "Threads")


def status(pid: int, name: str) -> int:
    _, found, rest = Path(f"/proc/{pid}/status").read_text().partition(f"\n{name}:")
    if not found:
        raise ProcessLookupError(f"process {pid} has ended")
    return int(rest.split()[0])
