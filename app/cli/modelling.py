"""The commands that learn from a file: fit, evaluate and select."""

import json
import math
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

import typer

from app.cli import display
from app.cli.options import LOCAL, MISUSED, AsJson, DataFile, Key, Reading, Url, fail, pairs

commands = typer.Typer()

Target = Annotated[str | None, typer.Option(help="The column to predict.")]
Estimator = Annotated[str, typer.Option(help="A type, such as SVC, or a whole spec as JSON.")]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="A parameter, as C=2."),
]
Features = Annotated[
    str | None, typer.Option(help="The columns to use, with commas between; by default all.")
]
Weight = Annotated[str | None, typer.Option(help="The column of weights.")]
Group = Annotated[str | None, typer.Option(help="The column of groups, which folds keep whole.")]
Prepare = Annotated[bool, typer.Option(help="Fill gaps, scale, and encode text and dates.")]
Folds = Annotated[int, typer.Option(min=2, help="The number of folds.")]
Scoring = Annotated[list[str] | None, typer.Option(help="A score; by default accuracy or r2.")]


@commands.command()
def fit(
    file: DataFile,
    estimator: Estimator,
    name: Annotated[str, typer.Option(help="The model that gets the new version.")],
    target: Target = None,
    param: Params = None,
    features: Features = None,
    weight: Weight = None,
    group: Group = None,
    prepare: Prepare = True,
    validate: Annotated[
        bool, typer.Option(help="Cross-validate a classifier or a regressor first.")
    ] = True,
    cv: Folds = 5,
    scoring: Scoring = None,
    read: Reading = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Fit a model on a file."""
    from app.cli.client import connect, model_path

    body = _data(target, features, weight, group, prepare) | {"estimator": _spec(estimator, param)}
    with connect(url, key) as client:
        roles = client.call(
            "GET", f"/v1/estimators/{quote(_last_type(body['estimator']), safe='')}"
        )["roles"]
        if validate and {"classifier", "regressor"} & set(roles):
            body["evaluate"] = {"cv": cv, "scoring": scoring}
        with client.uploaded(file, pairs(read)) as dataset:
            version = client.run_job(
                model_path(name, "fit"), "Fitting", json=body | {"dataset": dataset["id"]}
            )
    display.warn(version["warnings"])
    if as_json:
        return display.as_json(version)
    if version["preparation"] and len(version["preparation"]) <= 50:
        display.table(
            ["column", "prepared as"],
            ([own["name"], own["treatment"]] for own in version["preparation"]),
        )
    if version["evaluation"]:
        display.evaluation(version["evaluation"])
    return display.say(
        f"Fitted {version['model']}@{version['version']} on {version['rows']:,} rows."
    )


@commands.command()
def evaluate(
    file: DataFile,
    estimator: Estimator,
    target: Annotated[str, typer.Option(help="The column to predict.")],
    param: Params = None,
    features: Features = None,
    weight: Weight = None,
    group: Group = None,
    prepare: Prepare = True,
    cv: Folds = 5,
    scoring: Scoring = None,
    read: Reading = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Cross-validate an estimator on a file."""
    from app.cli.client import connect

    body = _data(target, features, weight, group, prepare)
    body |= {"estimator": _spec(estimator, param), "cv": cv, "scoring": scoring}
    with connect(url, key) as client, client.uploaded(file, pairs(read)) as dataset:
        report = client.run_job(
            "/v1/evaluate", "Evaluating", json=body | {"dataset": dataset["id"]}
        )
    display.warn(report["warnings"])
    (display.as_json if as_json else display.evaluation)(report)


@commands.command()
def select(
    file: DataFile,
    target: Target = None,
    selector: Annotated[str, typer.Option(help="A type, or a whole spec as JSON.")] = "SelectMRMR",
    param: Params = None,
    features: Features = None,
    weight: Weight = None,
    group: Group = None,
    prepare: Prepare = True,
    save_as: Annotated[
        str | None, typer.Option(help="Keep the selector as a model of this name.")
    ] = None,
    read: Reading = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Find the columns of a file that matter."""
    from app.cli.client import connect

    body = _data(target, features, weight, group, prepare) | {
        "selector": _spec(selector, param),
        "save_as": save_as,
    }
    with connect(url, key) as client, client.uploaded(file, pairs(read)) as dataset:
        report = client.run_job("/v1/select", "Selecting", json=body | {"dataset": dataset["id"]})
    display.warn(report["warnings"])
    if as_json:
        return display.as_json(report)
    ranked = sorted(
        report["features"], key=lambda own: (not own["selected"], own["rank"] or float("inf"))
    )
    display.table(
        ["column", "selected", "rank", "score", "p-value"],
        (
            [
                own["encoded"] or own["name"],
                "yes" * own["selected"],
                own["rank"],
                own["score"],
                own["p_value"],
            ]
            for own in ranked[:50]
        ),
    )
    if curve := report["cv_results"]:
        points = list(zip(curve["n_features"], curve["mean_test_score"], strict=True))
        best = max(points, key=lambda point: -math.inf if point[1] is None else point[1])
        display.table(["columns", "mean score"], sorted({*points[:: len(points) // 15 + 1], best}))
    rest = len(ranked) - 50
    more = f" The table leaves out {rest:,} more; --json has them all." if rest > 0 else ""
    return display.say(f"Selected: {', '.join(report['selected']) or 'none'}.{more}")


def _data(
    target: str | None, features: str | None, weight: str | None, group: str | None, prepare: bool
) -> dict[str, Any]:
    named = features and [name.strip() for name in features.split(",")]
    return {
        "target": target,
        "features": named,
        "weight": weight,
        "group": group,
        "prepare": prepare,
    }


def _spec(text: str, params: list[str] | None) -> Any:
    spec: Any = {"type": text}
    if text.lstrip().startswith("{"):
        try:
            spec = json.loads(text, parse_constant=_refuse)
        except ValueError as error:
            fail(f"The spec is not valid JSON: {error}.", MISUSED)
    for name, given in pairs(params):
        value: Any = {"True": True, "False": False, "None": None}.get(given, given)
        with suppress(ValueError):
            value = json.loads(given, parse_constant=_refuse)
        value = {"type": value} if name.endswith("estimator") and isinstance(value, str) else value
        spec["params"] = (spec.get("params") or {}) | {name: value}
    return spec


def _refuse(constant: str) -> None:
    fail(f"JSON has no {constant}; give a finite number.", MISUSED)


def _last_type(spec: Any) -> str:
    """The type that gives a spec its roles. If there is none, the server says what is wrong."""
    with suppress(LookupError, TypeError):
        if spec["type"] == "Pipeline":
            return _last_type(spec["params"]["steps"][-1])
        if spec["type"] == "GridSearchCV":
            return _last_type(spec["params"]["estimator"])
    return str(spec.get("type") if isinstance(spec, dict) else spec)
