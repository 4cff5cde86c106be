"""What a child process does for a job. It reads and writes the store, never the database."""

import time
from importlib.metadata import version

from pydantic_core import from_json

import core
from app.jobs import spreading
from app.jobs.evaluation import evaluate
from app.jobs.importing import import_archive
from app.jobs.outcomes import Outcome, Task, noting, store_draft
from app.jobs.preparation import audit, preparation_of
from app.jobs.requests import REQUESTS
from app.jobs.selection import report
from app.jobs.spreading import Spread
from app.jobs.training import Training, set_up
from app.registry.evaluations import Evaluation
from app.registry.loading import warm
from app.registry.objects import request_key
from app.registry.store import Store, store_of
from app.registry.versions import Draft
from app.settings import Settings
from app.tables.limits import require_within
from core.base.nested import fit_arguments

_LIBRARY_VERSION = version("fitserve")
_MOST_WARNINGS = 50


def run(task: Task, settings: Settings) -> Outcome | Spread:
    """Fit, and store the artefact if the job names a model; or else list the parts to hand out."""
    spreading.forget_work()
    try:
        return _run(task, store_of(settings.store, settings.data_dir), settings)
    except spreading.HandedOut as handed:
        spread: Spread = handed.args[0]
        return spread


def _run(task: Task, store: Store, settings: Settings) -> Outcome:
    if task.kind == "import":
        return import_archive(task, store, settings)
    base = task.base.version if task.base else None
    request = REQUESTS[task.kind].model_validate(
        from_json(store.get(request_key(task.id), task.request_sha256))
    )
    with noting() as noted:
        training = set_up(request, task.dataset, base, store, settings)
        prepared = request.prepare
        del request  # inline rows take several times the memory of their matrix
        if prepared:
            audit(training.estimator, training.X, training.y, training.weights)
        folds = len(training.evaluation.validation.splits) if training.evaluation else 0
        share = folds / (folds + (task.kind != "evaluate"))
        with spreading.stage("evaluation", 0, share, task, store):
            evaluation = training.evaluation and evaluate(
                training.evaluation, training.inputs.columns if prepared else None
            )
        if evaluation:
            evaluation.warnings = noted()[:_MOST_WARNINGS]
            if task.kind == "evaluate":
                return Outcome(None, evaluation.model_dump(mode="json"))
        started = time.perf_counter()
        searches = isinstance(training.estimator, core.GridSearchCV)
        with spreading.stage("search" if searches else None, share, 1, task, store):
            training = _learn(task, training, store)
        seconds = time.perf_counter() - started
    if hasattr(training.estimator, "transform") and "selector" not in training.estimator.roles:
        width = len(training.estimator.get_feature_names_out())
        require_within(settings, "max_columns", width, "The number of output columns")
    notes = noted()[:_MOST_WARNINGS]
    if prepared:
        training.inputs.preparation = preparation_of(training.estimator, training.inputs.columns)
    return Outcome(
        _save(task, training, notes, seconds, evaluation, store) if task.model else None,
        report(training.estimator, training.inputs, notes) if task.kind == "select" else None,
    )


def _learn(task: Task, training: Training, store: Store) -> Training:
    _, model, X, y, weights, groups, _, classes, _ = training
    if task.kind != "partial_fit":
        model.fit(X, y, **fit_arguments(model, weights, groups))
        return training
    model = task.base.load(store) if task.base else model
    model.partial_fit(
        X, y, sample_weight=weights, **({} if classes is None else {"classes": classes})
    )
    return training._replace(estimator=model)


def _save(
    task: Task,
    training: Training,
    notes: list[str],
    seconds: float,
    evaluation: Evaluation | None,
    store: Store,
) -> Draft:
    warm(training.estimator)  # whatever is still to be compiled is compiled here, not in the API
    classes = getattr(training.estimator, "classes_", training.classes)
    return store_draft(
        task,
        training.estimator,
        training.inputs,
        store,
        estimator=training.spec.model_dump(exclude_unset=True, warnings=False),
        classes=None if classes is None else classes.tolist(),
        evaluation=evaluation,
        warnings=notes,
        rows=training.X.values.shape[0] + (task.base.version.rows if task.base else 0),
        continues=task.base.version.version if task.base else None,
        dataset=task.dataset.summary.id if task.dataset else None,
        data_sha256=task.dataset.summary.sha256 if task.dataset else task.request_sha256,
        library_version=_LIBRARY_VERSION,
        fit_seconds=seconds,
    )
