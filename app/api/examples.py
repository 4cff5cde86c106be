"""A request for each route. In the order of the spec they work on an empty server, but for those
that need an id or a file from an earlier reply."""

from typing import Any

_X = [[150, 7.1], [170, 7.6], [140, 6.9], [160, 7.4], [90, 5.2], [100, 5.6], [85, 5.1], [105, 5.4]]
_DATA = {"X": _X, "columns": ["grams", "width"], "y": ["apple"] * 4 + ["lemon"] * 4}
_SCALER, _RECORD = {"type": "StandardScaler"}, {"X": [{"grams": 98, "width": 5.5}]}
_MODEL = {"type": "Pipeline", "params": {"steps": [_SCALER, {"type": "SVC", "params": {"C": 2}}]}}
_TENSOR = {
    "id": "1",
    "inputs": [{"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [98, 5.5]}],
}

_BODIES: dict[str, Any] = {
    "upload_dataset": "grams,width,fruit\n150,7.1,apple\n90,5.2,lemon\n",
    "fit": {"estimator": _MODEL, **_DATA},
    "partial_fit": {"estimator": _SCALER, "X": _X, "columns": _DATA["columns"]},
    "select": {"selector": {"type": "SelectKBest", "params": {"k": 1}}, **_DATA},
    "evaluate": {"estimator": _MODEL, "cv": 2, **_DATA},
    "predict": _RECORD | {"include": ["decision_scores"]},
    "transform": _RECORD,
    "inverse_transform": {"X": [[0, 1]]},
    "score": _DATA,
    "set_alias": {"version": 1},
    "infer": _TENSOR,
    "infer_version": _TENSOR,
}
_IN_PATHS = {"name": "example", "ref": "example", "alias": "prod", "version": "1", "type": "SVC"}
_OF_SCALER = {"name": "example-scaler", "ref": "example-scaler"}
_OWN_PATHS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("partial_fit", "transform", "inverse_transform"), _OF_SCALER),
    "get_attribute": {"name": "svc__n_support_"},
    "import_model": {"name": "example-copy"},
    "delete_version": _OF_SCALER | {"version": 1},
}


def add_examples(operation: dict[str, Any]) -> None:
    """Put an operation's example into the spec."""
    name = operation["operationId"]
    given = _IN_PATHS | _OWN_PATHS.get(name, {})
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "path" and parameter["name"] in given:
            parameter["example"] = given[parameter["name"]]
    if name in _BODIES:
        next(iter(operation["requestBody"]["content"].values()))["example"] = _BODIES[name]
