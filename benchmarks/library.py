"""The library beside scikit-learn and Intel's extension for it."""

import importlib.util
import multiprocessing
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.cases import Case
from benchmarks.data import REAL_DATA
from benchmarks.report import duration, heading, row, verdict
from benchmarks.trial import INTEL, INTELS, ORACLE, OURS, Measure, measure


def table(cases: list[Case]) -> Iterator[str]:
    """The lines of the table."""
    yield row(
        "work", "call", "fitserve", "scikit-learn", "Intel", "speed-up", "goal", "peak MB (peer's)"
    )
    yield row(*["---"] * 8)
    misses: list[str] = []
    for case in cases:
        if REAL_DATA.exists() or not case.is_real:
            yield from _compare(case, misses)
    if misses:
        yield from ("", *heading("goal missed", "call", "where the time goes"), *misses)


def _compare(case: Case, misses: list[str]) -> Iterator[str]:
    has_intel = case.subject in (*INTELS, "Pipeline") and importlib.util.find_spec(INTEL)
    libraries = [ORACLE] * (case.oracle or not has_intel) + [INTEL] * bool(has_intel)
    ours, peers = _isolated(case, OURS), {name: _isolated(case, name) for name in libraries}
    reference = peers[libraries[0]]
    if reference.converged or not ours.converged:
        require_agreement(case.title, ours.answer, reference.answer)
    title = case.title + " (the peer does not converge)" * (not reference.converged)
    memory = f"{ours.peak_mb:.0f} ({min(peer.peak_mb for peer in peers.values()):.0f})"
    for method, goal in case.goals.items():
        seconds = {name: peer.seconds[method] for name, peer in peers.items()}
        times = (duration(seconds[name]) if name in seconds else "" for name in (ORACLE, INTEL))
        ratio = min(seconds.values()) / ours.seconds[method]
        met = verdict(f"{goal:g}x", ratio >= goal)
        yield row(
            title, method, duration(ours.seconds[method]), *times, f"{ratio:.1f}x", met, memory
        )
        misses += [row(case.title, method, ours.profiles[method])] * (ratio < goal)
        title = memory = ""


def _isolated(case: Case, library: str) -> Measure:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, case, library).result()


def require_agreement(title: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    """Two iterative solvers at one tolerance differ by about that much, and on a few rows more."""
    if "Forest" in title:  # whose draws differ
        agrees = np.corrcoef(ours, theirs)[0, 1] > 0.7
    else:
        agrees = _are_close(title, ours, theirs)
    if not agrees:
        raise SystemExit(f"{title}: the answers do not agree with the peer's.")


def _are_close(title: str, ours: np.ndarray, theirs: np.ndarray) -> bool:
    names = (
        "SV|Pipeline|Calibrated|Label|Logistic|Neighbors|SelfTraining|Lasso|Elastic|`Ridge`, sparse"
    )
    iterative = re.search(names, title)
    slack = 1e-2 if iterative else 1e-4 if ours.dtype == np.float32 else 1e-6
    return np.isclose(ours, theirs, slack, slack, equal_nan=True).mean() >= (
        0.99 if iterative else 1
    )
