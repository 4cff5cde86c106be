"""Formats the results, and writes them into the docs."""

import platform
import re
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

import joblib

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_PACKAGES = ("numba", "numpy", "onnxruntime", "scikit-learn", "scikit-learn-intelex")


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def heading(*names: str) -> list[str]:
    return [row(*names), row(*["---"] * len(names))]


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def verdict(goal: str, met: bool) -> str:
    return goal if met else f"{goal}, **missed**"


def peak_megabytes(process: int | str = "self") -> float:
    """A process's peak memory. Unlike ru_maxrss, this starts afresh in a spawned process."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def machine() -> str:
    """The hardware and the versions."""
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = sorted({f"{d.name} {d.version}" for d in distributions() if d.name in _PACKAGES})
    return (
        f"{joblib.cpu_count()} cores of {cpu[1] if cpu else platform.machine()}, "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )


def publish(section: str, lines: list[str]) -> None:
    """Replace what stands between a section's markers."""
    start, end = f"<!-- {section} -->\n", f"<!-- /{section} -->"
    before, _, rest = PAGE.read_text().partition(start)
    PAGE.write_text(before + start + "\n".join(lines) + "\n" + end + rest.partition(end)[2])
