"""What a child process is given, and what it leaves for its parent to publish."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import joblib

from app.registry.datasets import StoredDataset
from app.registry.objects import artefact_key
from app.registry.store import Store
from app.registry.versions import Draft, FitRecord, Inputs, Stored
from app.tables.replies import to_json


class Task(NamedTuple):
    """One attempt at a job."""

    id: str
    attempt: int
    kind: str
    model: str | None
    request_sha256: str
    dataset: StoredDataset | None
    base: Stored | None
    """The version that a `partial_fit` continues."""
    may_spread: bool
    """Whether there are other workers."""
    spread: dict[str | None, Any]
    """For each stage that was spread, where its results are."""


class Outcome(NamedTuple):
    """A task's result."""

    draft: Draft | None
    reply: dict[str, Any] | None
    """What the job answers, unless that is the version."""


@contextmanager
def noting() -> Iterator[Callable[[], list[str]]]:
    """Record the warnings that are meant for the user. It gives the distinct ones so far."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield lambda: list(
            dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, UserWarning))
        )


def store_draft(task: Task, model: Any, inputs: Inputs, store: Store, **known: Any) -> Draft:
    """Store a fitted model. `known` are the fields of its record that tell of the fit."""
    key, file = artefact_key(task.id, task.attempt), io.BytesIO()
    joblib.dump(model, file)
    record = FitRecord(
        **known,
        artefact_bytes=file.tell(),
        artefact_sha256=store.put(key, file),
        created_at=datetime.now(UTC),
    )
    for part in (record, inputs):  # what the database could not give back would break every list
        type(part).model_validate_json(to_json(part.model_dump(mode="json")))
    return Draft(key, record, inputs)
