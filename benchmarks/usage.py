"""The time and memory of a command with all its processes."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil


def usage(command: list[str], folder: Path | str = ".", cores: int = 0) -> dict[str, float]:
    """Sampled twenty times a second. ``peak_mb`` is that of the largest process."""
    started, cpu, peak = time.perf_counter(), {}, 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    if cores and hasattr(process, "cpu_affinity"):  # macOS has none.
        process.cpu_affinity(process.cpu_affinity()[:cores])
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                cpu[each.pid] = sum(each.cpu_times()[:2])
                peak = max(peak, each.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "cpu_seconds": sum(cpu.values()), "peak_mb": peak / 1e6}
