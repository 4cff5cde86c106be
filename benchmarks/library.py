"""The library beside scikit-learn and Intel's extension for it."""

import importlib.util
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.cases import CASES, LARGE_FIT, REAL_DATA, Case
from benchmarks.report import duration, row, verdict
from benchmarks.trial import INTEL, ORACLE, OURS, Measure, measure


def table(pattern: str) -> Iterator[str]:
    """The lines of the table, for the cases whose title holds the pattern."""
    yield row("work", "fitserve", "scikit-learn", "Intel", "speed-up", "goal", "peak MB (peer's)")
    yield row(*["---"] * 7)
    for case in (*CASES, LARGE_FIT):
        if pattern in case.title and (REAL_DATA.exists() or not case.real):
            yield _compare(case)


def _compare(case: Case) -> str:
    has_intel = case.subject in ("SVC", "Pipeline") and importlib.util.find_spec(INTEL)
    libraries = [ORACLE] * (case is not LARGE_FIT or not has_intel) + [INTEL] * bool(has_intel)
    ours, peers = _isolated(case, OURS), {name: _isolated(case, name) for name in libraries}
    _require_agreement(case, ours.answer, peers[libraries[0]].answer)
    best = min(peers.values(), key=lambda peer: peer.seconds)
    times = (duration(peers[name].seconds) if name in peers else "" for name in (ORACLE, INTEL))
    ratio, memory = best.seconds / ours.seconds, f"{ours.peak_mb:.0f} ({best.peak_mb:.0f})"
    return row(
        case.title,
        duration(ours.seconds),
        *times,
        f"{ratio:.1f}x",
        verdict(f"{case.goal}x", ratio >= case.goal),
        memory,
    )


def _isolated(case: Case, library: str) -> Measure:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, case, library).result()


def _require_agreement(case: Case, ours: np.ndarray, theirs: np.ndarray) -> None:
    """Two SVM solvers at one tolerance differ by about that much, so a few close labels differ."""
    is_svm = case.subject in ("SVC", "Pipeline")
    close = np.isclose(ours, theirs, 1e-6, 5e-3 if is_svm else 1e-7, equal_nan=True)
    if close.mean() < (0.998 if is_svm else 1):
        raise SystemExit(
            f"{case.title}: only {close.mean():.2%} of the answers agree with the peer's."
        )
