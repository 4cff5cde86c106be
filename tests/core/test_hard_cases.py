"""Samples on which scikit-learn's answer and the mathematics disagree."""

import json
from pathlib import Path

import numpy as np
import pytest

import core

CASES = json.loads(Path(__file__).with_name("hard-cases.json").read_text())


def ask(case):
    model = core.ESTIMATORS[case["estimator"]["type"]](**case["estimator"]["params"])
    X, y, question = np.array(case["X"]), case.get("y"), case["ask"]
    for start, stop in case.get("batches", ()):
        model.partial_fit(X[start:stop], y[start:stop], classes=np.unique(y))
    if "batches" not in case:
        model.fit(X, y, case.get("sample_weight"))
    if "attribute" in question:
        return getattr(model, question["attribute"])
    return getattr(model, question["method"])(*[question["X"]] if "X" in question else [])


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case["estimator"]["type"] in core.ESTIMATORS],
    ids=lambda case: case["id"],
)
def test_the_mathematics_wins(case):
    expected = case["expect"]
    if "refusal" in expected:
        with pytest.raises(ValueError, match=expected["refusal"]):
            ask(case)
    else:
        np.testing.assert_allclose(
            np.asarray(ask(case), float), expected["values"], expected["rtol"], expected["atol"]
        )
