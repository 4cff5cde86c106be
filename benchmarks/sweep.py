"""Every method of every declared estimator beside scikit-learn's, on each shape of table."""

import multiprocessing
import statistics
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import core
from app.registry.loading import SERVED
from benchmarks.declared import BRIEF, made, median_seconds, peer_classes
from benchmarks.report import PAGE, duration, row
from benchmarks.shapes import SHAPES, suited
from benchmarks.trial import has_converged

_CLOSE, _ROUNDS, _LONG_SECONDS = 1.2, 3, 0.1
_PAUSE_SECONDS = 0.15  # for the other side's BLAS threads to stop spinning
_SCALES, _GROW_SECONDS = (1 / 256, 1 / 64, 1 / 16, 1 / 4, 1), 0.04


class Timing(NamedTuple):
    scale: float
    seconds: dict[str, float]
    converged: bool


class Result(NamedTuple):
    ratio: float
    name: str
    call: str
    table: str
    ours: float
    theirs: float
    converged: bool
    """Whether the peer's fit did, if the call is one."""


def _time(name: str, shape: str, peer: Timing | None, ours: bool, least: float) -> Timing | None:
    """The peer goes first, and its table grows for as long as its fit is quick."""
    declared = made(name, core.ESTIMATORS.__getitem__)
    model, found = declared if ours else made(name, peer_classes().__getitem__), None
    timed = partial(median_seconds, warm=ours, least=least)
    for scale in [peer.scale] if peer else _SCALES[-1:] if shape == "tiny" else _SCALES:
        if (data := suited(declared, *SHAPES[shape](scale))) is None:
            return None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                seconds = timed(partial(model.fit, *data))
            except (ValueError, TypeError):  # as QDA refuses more columns than rows
                found = None
                continue
        found = Timing(scale, {"fit": seconds}, has_converged(caught) and _has_margin(model))
        if seconds > _GROW_SECONDS:
            break
    if found:
        X = data[0]
        for method in (
            own
            for own in (*SERVED, "mahalanobis")
            if hasattr(declared, own) and hasattr(model, own)
        ):
            if peer and not peer.seconds.keys() & {method, f"{method}, one row"}:
                continue
            with warnings.catch_warnings(action="ignore"), suppress(*[Exception] * (not ours)):
                given = model.transform(X) if method == "inverse_transform" else X
                found.seconds[method] = timed(partial(getattr(model, method), given))
                if method in ("predict", "transform"):
                    found.seconds[f"{method}, one row"] = timed(
                        partial(getattr(model, method), X[:1])
                    )
    return found


def _has_margin(model: Any) -> bool:
    """scikit-learn's `NuSVC` divides its solution, errors and all, by the margin that it reached.
    If that is below `tol`, the errors are larger than the margin, though it gives no warning."""
    is_theirs = type(model).__name__ == "NuSVC" and not isinstance(model, core.Estimator)
    return not is_theirs or model.tol * abs(model.dual_coef_).max() < 1


def _time_all(
    peers: dict[tuple[str, str], Timing | None], ours: bool
) -> dict[tuple[str, str], Timing | None]:
    def one(name: str, shape: str) -> Timing | None:
        has_peer = name in peer_classes() if not ours else peers[name, shape] is not None
        return (
            _time(name, shape, peers[name, shape], ours, BRIEF)
            if has_peer or (ours and shape == "tall")
            else None
        )

    return {key: one(*key) for key in peers}


def measure(
    names: list[str], ours: bool, peers: Any = None
) -> dict[tuple[str, str], Timing | None]:
    """One library's timings, from a process of its own."""
    peers = peers or {(name, shape): None for name in names for shape in SHAPES}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_time_all, peers, ours).result()


def compared(ours: Any, theirs: Any) -> list[Result]:
    """From the slowest up."""
    return sorted(
        Result(
            seconds / own.seconds[call],
            name,
            call,
            f"{shape}, {peer.scale:.1%}".removesuffix(", 100.0%"),
            own.seconds[call],
            seconds,
            call != "fit" or peer.converged,
        )
        for (name, shape), peer in theirs.items()
        if peer and (own := ours.get((name, shape)))
        for call, seconds in peer.seconds.items()
    )


def _settle_close_calls(ours: Any, theirs: Any) -> None:
    """Wherever noise could decide, time the two sides again by turns, so that they share it."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as theirs_pool, ProcessPoolExecutor(1, spawn) as ours_pool:
        for key, peer in theirs.items():
            calls = [own.call for own in compared(ours, {key: peer}) if own.ratio < _CLOSE]
            if not calls:
                continue
            wanted = peer._replace(seconds=dict.fromkeys(calls, 0.0))
            rounds = []
            for pool in (theirs_pool, ours_pool) * _ROUNDS:
                time.sleep(_PAUSE_SECONDS)
                rounds.append(
                    pool.submit(_time, *key, wanted, pool is ours_pool, _LONG_SECONDS).result()
                )
            for side, own in ((peer, rounds[::2]), (ours[key], rounds[1::2])):
                side.seconds.update(
                    {call: statistics.median(t.seconds[call] for t in own) for call in calls}
                )


def table() -> Iterator[str]:
    """A row for each estimator, and the ten slowest calls. It also draws the chart."""
    names = list(core.ESTIMATORS)
    theirs = measure(names, ours=False)
    _settle_close_calls(ours := measure(names, True, theirs), theirs)
    every = compared(ours, theirs)
    results = [own for own in every if own.converged]
    by_name = {name: [own for own in results if own.name == name] for name in names}
    _draw({name: [own.ratio for own in each] for name, each in by_name.items() if each})
    yield row("estimator", "calls timed", "least speed-up", "median", "most")
    yield row(*["---"] * 5)
    for name, each in by_name.items():
        if each:
            yield row(
                f"`{name}`",
                str(len(each)),
                *(f"{each[at].ratio:.1f}x" for at in (0, len(each) // 2, -1)),
            )
        else:
            yield row(
                f"`{name}`",
                f"no peer; a tall fit takes {duration(ours[name, 'tall'].seconds['fit'])}",
                "",
                "",
                "",
            )
    slower = sum(own.ratio < 1 for own in results)
    yield f"\nCalls slower than the peer's: {slower or 'none'} of {len(results):,}. The slowest:\n"
    yield row(
        "estimator",
        "call",
        "table, and share of its full size",
        "fitserve",
        "scikit-learn",
        "speed-up",
    )
    yield row(*["---"] * 6)
    for own in results[: max(slower, 10)]:
        yield row(
            f"`{own.name}`",
            own.call,
            own.table,
            duration(own.ours),
            duration(own.theirs),
            f"{own.ratio:.2f}x",
        )
    unsolved = [own for own in every if not own.converged]
    behind = [f"`{own.name}` ({own.table}) {own.ratio:.2f}x" for own in unsolved if own.ratio < 1]
    yield (
        f"\nNot counted above are {len(unsolved)} fits in which the peer stops without converging. "
        f"Of those, ours take longer in {len(behind)}{': ' * bool(behind)}{', '.join(behind)}."
    )


def _draw(ratios: dict[str, list[float]]) -> None:
    import matplotlib.pyplot as plt

    names = sorted(ratios, key=lambda name: statistics.median(ratios[name]))
    figure, axes = plt.subplots(figsize=(8, 0.17 * len(names) + 1), layout="constrained")
    for place, name in enumerate(names):
        axes.scatter(
            ratios[name], [place] * len(ratios[name]), 9, "#2456c8", alpha=0.35, linewidths=0
        )
    axes.axvline(1, color="#a11d1d", linewidth=1)
    axes.set(
        xscale="log",
        xlabel="times as fast as scikit-learn; a dot for each call",
        ylim=(-1, len(names)),
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.grid(axis="x", color="#dde1ea")
    figure.savefig(PAGE.with_name("speed.png"), dpi=110)
