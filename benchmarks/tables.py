"""Real tables, each with the pipeline that a careful scikit-learn user would write for it."""

import csv
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import all_estimators

from benchmarks.data import REAL_DATA


class RealTable(NamedTuple):
    file: str
    target: str
    estimator: str
    options: dict[str, Any]
    """What pandas has to be told."""
    unused: Sequence[str] = ()
    documents: str | None = None
    score: str = "accuracy"

    def read(self, source: Any = None) -> pd.DataFrame:
        frame = pd.read_csv(source or REAL_DATA / self.file, **self.options)
        return frame.add_prefix("x") if self.options.get("header", 0) is None else frame

    def record(self) -> dict[str, Any]:
        return json.loads(self.read().drop(columns=self.target).iloc[5].to_json())

    def preparation(self, frame: pd.DataFrame) -> Any:
        used = frame.drop(columns=[self.target, *self.unused, *filter(None, [self.documents])])
        numbers = list(used.select_dtypes("number"))
        return make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
            (
                OneHotEncoder(handle_unknown="ignore"),
                [name for name in used if name not in numbers],
            ),
            *([(TfidfVectorizer(), self.documents)] if self.documents else []),
        )

    def pipeline(self, frame: pd.DataFrame) -> Any:
        return make_pipeline(self.preparation(frame), dict(all_estimators())[self.estimator]())


TITANIC, ADULT, *_, MESSAGES = TABLES = [
    RealTable(
        "titanic_train.csv", "Survived", "SVC", {}, ["PassengerId", "Name", "Ticket", "Cabin"]
    ),
    RealTable(
        "adult.data",
        "x14",
        "LogisticRegression",
        {"header": None, "skipinitialspace": True, "na_values": "?"},
    ),
    RealTable("bank.csv", "y", "SVC", {"sep": ";"}),
    RealTable("penguins.csv", "species", "LogisticRegression", {}),
    RealTable("abalone.data", "x8", "SVR", {"header": None}, score="r2"),
    RealTable(
        "SMSSpamCollection",
        "x0",
        "LinearSVC",
        {"header": None, "sep": "\t", "quoting": csv.QUOTE_NONE},
        documents="x1",
    ),
]


def baseline_score(table: RealTable) -> float:
    """On the folds that the service draws by default."""
    frame, kind = table.read(), KFold if table.score == "r2" else StratifiedKFold
    X, y = frame.drop(columns=table.target), frame[table.target]
    return cross_val_score(
        table.pipeline(frame), X, y, cv=kind(5, shuffle=True, random_state=0)
    ).mean()
