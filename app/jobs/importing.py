"""Makes a version of an archive. It runs in a child, so whatever the archive holds fails alone."""

import warnings
from importlib.metadata import version
from typing import Any

import orjson

import core
from app import specs
from app.errors import InvalidData, ServiceError, TooLarge
from app.jobs.outcomes import Outcome, Task, store_draft
from app.registry.loading import warm
from app.registry.objects import request_key
from app.registry.store import Store
from app.registry.versions import Inputs, Version
from app.settings import MEBIBYTE, Settings
from app.tables.cells import MARKS, MISSING
from app.tables.limits import require_within
from app.tables.replies import jsonable, to_json
from app.tables.spelling import Spelling
from core.archives import files
from core.base.table import default_names
from core.conversion.uses import column_uses

_KEPT = ("evaluation", "warnings", "rows", "data_sha256", "library_version", "fit_seconds")


def import_archive(task: Task, store: Store, settings: Settings) -> Outcome:
    """Check an archive and try its model, and store that."""
    with store.open(request_key(task.id), task.request_sha256) as file:
        try:
            archive = files.read(file, settings.max_upload_mb * MEBIBYTE)
        except core.TooLargeError as error:
            limit = f"The limit FITSERVE_MAX_UPLOAD_MB is {settings.max_upload_mb:g}."
            raise TooLarge(f"{error} {limit}") from None
        except core.FormatError as error:
            raise InvalidData(str(error)) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            inputs, known = _vetted(archive, task, settings)
            return Outcome(store_draft(task, archive.model, inputs, store, **known), None)
    except (ServiceError, MemoryError):
        raise
    except Exception as error:  # a state that was tampered with can fail in any way
        raise InvalidData(f"The archive's model does not work: {str(error)[:300]}") from None


def _vetted(
    archive: files.Archive, task: Task, settings: Settings
) -> tuple[Inputs, dict[str, Any]]:
    model = archive.model
    if not model.__sklearn_is_fitted__():
        raise InvalidData(f"The archive's {type(model).__name__} has not been fitted.")
    for part in archive.estimators:
        specs.make_servable(part)
    width, classes = model.n_features_in_, getattr(model, "classes_", None)
    require_within(settings, "max_columns", width, "The number of columns")
    if classes is not None:
        require_within(settings, "max_classes", len(classes), "The number of classes")
    if hasattr(model, "transform"):
        outputs = len(model.get_feature_names_out())
        require_within(settings, "max_columns", outputs, "The number of output columns")
    warm(model)

    spec = specs.parse(orjson.loads(to_json(_plain(specs.describe(_unprepared(model))))))
    known = {"classes": None if classes is None else classes.tolist(), "dataset": None}
    if archive.about is None:
        inputs = _guessed_inputs(model, width)
        known |= {"warnings": [], "rows": 0, "fit_seconds": 0, "data_sha256": task.request_sha256}
        known["library_version"] = version("fitserve")
    else:
        about = Version.model_validate(archive.about)
        inputs = about.to_inputs()
        known |= {name: getattr(about, name) for name in _KEPT}
        if type(specs.build(sent := specs.parse(about.estimator))).__name__ == spec.type:
            spec = sent
    _require_consistent(inputs, width)
    known["estimator"] = spec.model_dump(exclude_unset=True, warnings=False)
    return inputs, known


def _guessed_inputs(model: Any, width: int) -> Inputs:
    names = list(getattr(model, "feature_names_in_", default_names(width)))
    uses = column_uses(model)
    originals = {}
    for name, use in zip(names, uses, strict=True):
        texts = {str(text) for text in use.categories if isinstance(text, str)}
        altered = (text for text in texts if text.strip() not in texts or text in MISSING)
        if own := {text.strip(): text for text in altered}:
            originals[name] = own
    spelling = Spelling(guessed=True, originals=originals)
    return Inputs(columns=names, column_types=[use.kind for use in uses], spelling=spelling)


def _unprepared(model: Any) -> Any:
    """The estimator as a request with `prepare` gives it."""
    if isinstance(model, core.GridSearchCV):
        return core.clone(model).set_params(estimator=_unprepared(model.estimator))
    return model.model if isinstance(model, core.Prepared) else model


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else jsonable(value)


def _require_consistent(inputs: Inputs, width: int) -> None:
    layout = inputs.file_layout
    counts = {len(inputs.columns), len(set(inputs.columns)), len(inputs.column_types), width}
    places = [*layout.features, *[layout.target] * (layout.target is not None)] if layout else []
    if (
        len(counts) > 1
        or inputs.spelling.decimal not in (None, *MARKS)
        or (layout and (len(layout.features) != width or len(set(places)) < len(places)))
        or (layout and not all(0 <= (place or 0) < (layout.width or 2**31) for place in places))
    ):
        raise InvalidData("The archive is damaged: its columns do not match its model's.")
