"""Reads lines of `label index:value ...`."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidData
from app.settings import Settings
from app.tables.cells import DECIMAL, MISSING, Cells
from app.tables.limits import require_within
from app.tables.sheets import LABEL, ReadAs, Sheet
from app.tables.survey import Survey
from core.base.wording import shown

_FIRST_PAIR = re.compile(rf"{DECIMAL}[ \t]+(qid:\d+[ \t]+)?\d+:[^\s,;:]+(\s|$)")
_LINE = re.compile(r"([^\s,;:]+(\s+[^\s,;:]+:[^\s,;]*)*)?")


def looks_like_svmlight(text: str) -> bool:
    """Whether the first lines are a label and pairs, and nothing else."""
    head = [line.partition("#")[0].strip() for line in text[:200_000].splitlines()[:20]]
    start = next((i for i, line in enumerate(head) if _FIRST_PAIR.match(line)), None)
    return start is not None and all(map(_LINE.fullmatch, head[:start]))


def read_svmlight(text: str, settings: Settings) -> Sheet:
    """The file as a sparse sheet. Comments and `qid:` are passed over."""
    lines = pa.array(text.splitlines(), pa.large_string())
    lines = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, r"#.*|\sqid:\d+", ""))
    numbers = np.flatnonzero(pc.utf8_length(lines).to_numpy()) + 1
    fields = pc.utf8_split_whitespace(lines.take(numbers - 1))
    labels, pairs = pc.list_element(fields, 0), pc.list_slice(fields, 1)
    row_of, flat = pc.list_parent_indices(pairs).to_numpy(), pairs.flatten()
    if not len(flat):
        raise InvalidData("The file holds no index:value pair, so it is not svmlight.")

    def refuse_first(wrong: Any, cells: Any, rows: Any, cause: str) -> None:
        if (wrong := np.asarray(wrong)).any():
            at = int(wrong.argmax())
            raise InvalidData(f"Line {numbers[rows[at]]}: {shown(cells[at].as_py())} {cause}.")

    refuse_first(
        pc.match_substring_regex(labels, "[:,]"), labels, range(len(labels)), "is not one label"
    )
    malformed = pc.invert(pc.match_substring_regex(flat, rf"^\d{{1,15}}:{DECIMAL}$"))
    refuse_first(malformed, flat, row_of, "is not index:number")
    halves = pc.split_pattern(flat, ":")
    indices = pc.list_element(halves, 0).cast(pa.int64()).to_numpy()
    values = pc.list_element(halves, 1).cast(pa.float64()).to_numpy()
    refuse_first(np.isinf(values), flat, row_of, "is too large")
    first, last = min(int(indices.min()), 1), int(indices.max())
    require_within(settings, "max_columns", last, "The highest column index")
    repeated = np.ones(indices.size, bool)
    repeated[np.unique(row_of * (last + 1) + indices, return_index=True)[1]] = False
    refuse_first(repeated, flat, row_of, "repeats an index")

    cells = Cells([pa.chunked_array([labels.cast(pa.string())])], len(labels), MISSING)
    (survey := Survey(1, " ", ".", None)).add(cells)
    table = pa.table(
        {
            LABEL: survey.plan().apply(cells)[0],
            "indices": pa.LargeListArray.from_arrays(pairs.offsets, indices.astype(np.int32)),
            "values": pa.LargeListArray.from_arrays(pairs.offsets, values),
        }
    )
    return Sheet(table, ReadAs(format="svmlight", indices=(first, last)))
