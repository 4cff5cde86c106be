"""What is counted for Prometheus. Several API processes add theirs up through a folder."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

disable_created_metrics()  # type: ignore[no-untyped-call]

_MOST_MODELS = 5000  # a series lasts as long as the process, even if its model is deleted
_named = {""}
_OWN = CollectorRegistry()
_REQUESTS = Counter(
    "fitserve_requests", "Requests answered.", ["route", "model", "status"], registry=_OWN
)
_SECONDS = Histogram(
    "fitserve_request_seconds",
    "Time from a request's headers to the end of its reply.",
    ["route", "model"],
    buckets=(0.001, 0.005, 0.02, 0.1, 0.5, 2.5, 30),
    registry=_OWN,
)
_ROWS = Counter("fitserve_rows", "Rows predicted, transformed or scored.", ["model"], registry=_OWN)
CACHE_MODELS = Gauge(
    "fitserve_cache_models", "Versions in memory.", registry=_OWN, multiprocess_mode="livesum"
)
CACHE_BYTES = Gauge(
    "fitserve_cache_bytes", "Their estimated memory.", registry=_OWN, multiprocess_mode="livesum"
)
CACHE_LOADS = Counter("fitserve_cache_loads", "Versions read from the store.", registry=_OWN)
CACHE_EVICTIONS = Counter(
    "fitserve_cache_evictions", "Versions dropped for lack of room.", registry=_OWN
)


def count_request(route: str, model: str, status: int, seconds: float, rows: int) -> None:
    """Record a request. `model` is empty unless one was found, so callers cannot add series."""
    if model not in _named and len(_named) < _MOST_MODELS:
        _named.add(model)
    requests, durations, answered = _series(route, model if model in _named else "(other)", status)
    requests.inc()
    durations.observe(seconds)
    if rows and answered:
        answered.inc(rows)


@cache
def _series(route: str, model: str, status: int) -> tuple[Counter, Histogram, Counter | None]:
    rows = _ROWS.labels(model) if model and status == 200 else None
    return _REQUESTS.labels(route, model, status), _SECONDS.labels(route, model), rows


def exposition(unfinished: Mapping[str, int]) -> bytes:
    """Every metric as text, with the number of jobs of each status that is not an end."""
    counted = _OWN
    if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        for file in Path(folder).glob("gauge_live*.db"):
            if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
                file.unlink(missing_ok=True)
        counted = CollectorRegistry()
        multiprocess.MultiProcessCollector(counted)  # type: ignore[no-untyped-call]
    return generate_latest(counted) + generate_latest(_Jobs(unfinished))


class _Jobs(Collector):
    def __init__(self, unfinished: Mapping[str, int]) -> None:
        self._unfinished = unfinished

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "fitserve_queue_jobs", "Unfinished jobs, of all processes.", labels=["status"]
        )
        for status, count in self._unfinished.items():
            family.add_metric([status], count)
        yield family
