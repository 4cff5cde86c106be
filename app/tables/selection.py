"""Picks the features, the target and the weights out of a request's data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from app.errors import InvalidData
from app.settings import Settings
from app.tables.features import Features, FileLayout, Schema, Target, places_of
from app.tables.fields import DataFields
from app.tables.inline import read_cells, read_inline, read_targets
from app.tables.sheets import LABEL, ReadAs, Sheet
from core import Column, Table
from core.base.table import require_distinct
from core.base.wording import listed
from core.numerics.arrays import Array


class Sample(NamedTuple):
    """Rows, with whatever came with them."""

    features: Features
    y: Column | Table | None = None
    weights: Column | None = None
    groups: Column | None = None


class Selection(NamedTuple):
    """Which of a file's columns play which part."""

    features: Sequence[str]
    names: tuple[str, ...]
    """What the model calls those features."""
    target: Target = None
    weight: str | None = None
    group: str | None = None

    def take(self, sheet: Sheet) -> Sample:
        """Those columns of the file."""
        weights, groups = (None if name is None else sheet.column(name) for name in self[3:])
        columns = tuple(map(sheet.column, _named(self.target)))
        y = (
            Table(tuple(self.target), columns)
            if isinstance(self.target, list)
            else next(iter(columns), None)
        )
        return Sample(sheet.features(self.features, self.names), y, weights, groups)

    def layout(self, columns: list[str], read_as: ReadAs) -> FileLayout | None:
        """Where they stand in a delimited file."""
        if read_as.indices:
            return None
        return FileLayout(
            features=places_of(self.features, columns),
            target=columns.index(self.target) if isinstance(self.target, str) else None,
            width=None if read_as.header else len(columns),
        )

    def needed(self) -> list[str]:
        """Every column that `take` reads."""
        return list({*self.features, *_named(*self[2:])})


def inline_sample(
    fields: DataFields, schema: Schema | None, settings: Settings, mixed: bool = False
) -> Sample:
    """The data that a request holds itself."""
    return Sample(
        read_inline(fields.X, fields.columns, schema, settings, mixed),
        read_targets(fields.y),
        read_cells("sample_weight", fields.sample_weight),
        read_cells("groups", fields.groups),
    )


def select_for_training(fields: DataFields, columns: list[str], read_as: ReadAs) -> Selection:
    """The columns that a fit uses."""
    target = LABEL if read_as.indices and fields.target is None else fields.target
    parts = _named(target, fields.weight, fields.group)
    features = fields.features or [name for name in columns if name not in parts]
    places_of([*parts, *features], columns, "The data set")
    require_distinct(features)
    _require_apart(target, features)
    if not features:
        raise InvalidData("No column is left as a feature.")
    return Selection(features, tuple(features), target, fields.weight, fields.group)


def select_for_model(
    schema: Schema, columns: list[str], read_as: ReadAs, fields: DataFields | None = None
) -> Selection:
    """The columns of a later file that stand for a model's own."""
    target, weight, group = (fields.target, fields.weight, fields.group) if fields else (None,) * 3
    chosen = fields.features if fields else None
    if isinstance(target, list) and sorted(target) == sorted(_named(schema.target)):
        target = schema.target  # the same names, in the model's order
    named = _named(target, weight, group, chosen)
    if read_as.header and not read_as.indices:
        _require_apart(target, schema.names)
    places_of(named, columns, "The data set")
    usable = chosen or [name for name in columns if name not in (weight, group)]
    if read_as.indices:
        places_of(schema.names, chosen or schema.names, "features")
        return Selection(schema.names, schema.names, target or LABEL, weight, group)
    if schema.spelling.guessed and schema.names == ("x0",) and len(usable) == 1:
        return Selection(tuple(usable), schema.names, target, weight, group)
    if read_as.header is not False:
        places_of(schema.names, usable)
        own_target = schema.target if set(_named(schema.target)) <= set(columns) else None
        return Selection(schema.names, schema.names, target or own_target, weight, group)

    several = isinstance(target, list) or isinstance(schema.target, list)
    if several:  # they are told by name, so they take no part in the matching
        if not target and schema.file and schema.file.width == len(columns):
            target = schema.target
        usable = [name for name in usable if name not in _named(target)]
    one = target if isinstance(target, str) else None
    readings = _positional_readings(schema, columns, usable, one, bool(chosen))
    if len(readings) != 1:
        cause = "can be read in more than one way" if readings else "has another width"
        raise InvalidData(
            f"A file without a header is matched by position, but this one, of {len(usable)} "
            f"columns, {cause}. Give it a header, or just the model's {len(schema.names)} "
            f"columns: {listed(schema.names)}."
        )
    ((features, own_target),) = readings
    return Selection(features, schema.names, target if several else own_target, weight, group)


def as_labels_of(classes: list[Any] | None, y: Array) -> Array:
    """A file's labels in the type of a model's: it may hold only 1 and 2, of "1", "2" and "3+"."""
    return y.astype(str) if classes and isinstance(classes[0], str) and y.dtype != object else y


def _require_apart(target: Target, features: Sequence[str]) -> None:
    for name in set(_named(target)).intersection(features):
        raise InvalidData(f"The target {name!r} cannot be one of the features too.")


def _named(*parts: Target) -> list[str]:
    """Every column that these fields name."""
    lists = ([part] if isinstance(part, str) else part or [] for part in parts)
    return [name for names in lists for name in names]


def _positional_readings(
    schema: Schema, columns: list[str], usable: list[str], target: str | None, chosen: bool
) -> set[tuple[tuple[str, ...], str | None]]:
    """Each way in which unnamed columns can stand for a model's features and target."""
    count = len(schema.names)
    file = schema.file or FileLayout(
        features=[*range(1, count + 1)], target=0 if schema.target else None, width=None
    )
    readings = set[tuple[tuple[str, ...], str | None]]()

    def read(given: list[str], places: Sequence[int]) -> None:
        """The reading in which the given columns are those of the training file at `places`."""
        if len(given) == len(places):
            own = dict(zip(places, given, strict=True))
            features = tuple(own[place] for place in file.features)
            found = None if file.target is None else own.get(file.target)
            if target in (None, found):
                readings.add((features, found))

    if file.width and not chosen:
        read(columns, range(file.width))
        read(columns, [place for place in range(file.width) if place != file.target])
    if file.target is not None:
        read(usable, sorted([*file.features, file.target]))
    plain = tuple(name for name in usable if name != target)
    if len(plain) == count and not (target and readings):
        readings.add((plain, target))
    return readings
