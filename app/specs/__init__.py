"""`{"type", "params"}` to estimators and their schemas, all derived from core's declarations."""

from app.specs.building import (
    build,
    build_folds,
    describe,
    grid_size,
    label_text,
    make_servable,
    settings_of,
)
from app.specs.schemas import SPECS, EstimatorSpec, FoldsSpec, Spec, calibration_advice, parse

__all__ = [
    "SPECS",
    "EstimatorSpec",
    "FoldsSpec",
    "Spec",
    "build",
    "build_folds",
    "calibration_advice",
    "describe",
    "grid_size",
    "label_text",
    "make_servable",
    "parse",
    "settings_of",
]
