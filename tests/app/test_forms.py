"""One small table, saved in every form, gives the same rows and the same predictions."""

import gzip
import io
import json
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.errors import TooLarge
from app.settings import Settings
from app.tables.typed_files import read_arrow, read_plain_arrow
from tests.server import Server, assert_problem, spec

pytestmark = pytest.mark.once

NAMES = ["town", "size", "count", "open", "code", "since", "kind"]
ROWS = [
    ["Zürich", 1234.5, 3, True, "007", "2024-02-13", "big"],
    ["Málaga", -0.25, None, False, "120", "2023-11-01", "small"],
    ["Sète, sud", 20.0, 7, True, "007", None, "small"],
    [None, 900.125, 12, False, "033", "2022-01-05", "big"],
]
TYPES = ["text", "number", "integer", "boolean", "text", "datetime", "text"]
FRAME = pd.DataFrame(ROWS, columns=NAMES).astype({"count": "Int64", "since": "datetime64[us]"})
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
CSV, EUROPEAN = FRAME.to_csv(index=False), FRAME.to_csv(index=False, sep=";", decimal=",")


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(*above, names=NAMES):
    book = openpyxl.Workbook()
    for row in (
        *above,
        names,
        *([*row[:5], row[5] and datetime.fromisoformat(row[5]), row[6]] for row in ROWS),
    ):
        book.active.append(row)
    book.create_sheet("other").append(["a", "b"])
    book["other"].append([1, 2])
    return saved(book.save)


def stream(file):
    with pa.ipc.new_stream(file, (table := pa.table(FRAME)).schema) as writer:
        writer.write_table(table, max_chunksize=3)


TEXTS = {
    "plain": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "decimal comma": EUROPEAN,
    "thousands": CSV.replace("1234.5", '"1,234.50"'),
    "European thousands": EUROPEAN.replace("1234,5", "1.234,5"),
    "sep line": f"sep=;\r\n{EUROPEAN}",
    "title": f"Towns, as of May\n\n{EUROPEAN}",
    "CRLF": CSV.replace("\n", "\r\n"),
    "padded": CSV.replace(",", " , ").replace(" ,  sud", ", sud").replace("\n", " \n "),
    "empty rows and columns": CSV.replace("\n", ",,\n") + ",,,,,,,,\n\n",
    "words for gaps": FRAME.to_csv(index=False, na_rep="NA"),
    "question marks": FRAME.to_csv(index=False, na_rep="?"),
    **{
        f"dates as {form}": FRAME.to_csv(index=False, date_format=form)
        for form in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d-%b-%Y",
            "%B %d, %Y",
            "%Y-%m-%dT%H:%M:%SZ",
        )
    },
}
BODIES = {name: text.encode() for name, text in TEXTS.items()} | {
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": TEXTS["tabs"].encode("utf-16"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "gzip": gzip.compress(CSV.encode()),
}
FILES = BODIES | {
    "xlsx": workbook(),
    "xlsx with a title": workbook(["Towns"], []),
    "Parquet": saved(FRAME.to_parquet),
    "Parquet with an index": saved(
        FRAME.astype({"town": "category"}).set_axis([4, 2, 9, 1]).to_parquet
    ),
    "Arrow file": saved(FRAME.to_feather),
    "Arrow stream": saved(stream),
    "JSON": json.dumps(RECORDS, indent=1),
    "JSON with absent keys": json.dumps(
        {"items": [{k: v for k, v in r.items() if v is not None} for r in RECORDS]}
    ),
    "JSON rows": json.dumps([NAMES, *ROWS]),
    **{
        f"JSON {form}": FRAME.to_json(orient=form, date_format="iso")
        for form in ("split", "columns", "index")
    },
    "JSON Lines": "".join(json.dumps(record) + "\r\n" for record in RECORDS),
    "JSON Lines, gzipped": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
}


@pytest.fixture(scope="module")
def expected(server):
    server.fit(
        "towns",
        spec("LogisticRegression"),
        dataset=server.upload(CSV)["id"],
        target="kind",
        prepare=True,
    )
    return server.ask("towns", X=RECORDS, include=["probabilities"])["probabilities"]


@pytest.mark.parametrize("form", FILES)
def test_a_file_gives_the_same_rows_and_the_same_model(server, name, expected, form):
    dataset = server.upload(FILES[form])
    assert server.ok("GET", f"/v1/datasets/{dataset['id']}/rows") == {
        "columns": NAMES,
        "rows": ROWS,
    }
    assert [column["type"] for column in dataset["columns"]] == TYPES
    server.fit(name, spec("LogisticRegression"), dataset=dataset["id"], target="kind", prepare=True)
    assert (
        server.ask(name, dataset=dataset["id"], include=["probabilities"])["probabilities"]
        == expected
    )


@pytest.mark.parametrize("form", [form for form in BODIES if "/" not in form])
def test_a_body_gives_the_same_predictions(server, expected, form):
    request = {"content": BODIES[form], "headers": {"content-type": "text/csv"}}
    reply = server.ok("POST", "/v1/models/towns/predict?include=probabilities", **request)
    assert reply["probabilities"] == expected


def test_later_input_is_read_as_the_training_file_was(server, name, expected):
    text = FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y", na_rep="-200")
    dataset = server.upload(text, missing="-200")
    assert {"decimal": ",", "day_first": True, "missing": ["-200"]}.items() <= dataset[
        "read_as"
    ].items()
    server.fit(name, spec("LogisticRegression"), dataset=dataset["id"], target="kind", prepare=True)
    header, *lines = text.splitlines()
    for line, record, chances in zip(lines, RECORDS, expected, strict=True):  # alone, each misleads
        body = {"content": f"{header}\n{line}", "headers": {"content-type": "text/csv"}}
        alone = {"dataset": server.upload(body["content"], decimal=",")["id"]}
        cells = dict(zip(NAMES, line.split(";"), strict=True))
        for request in (
            body,
            *(
                {"json": data}
                for data in (alone, {"X": [cells]}, {"X": [record | {"code": int(record["code"])}]})
            ),
        ):
            reply = server.ok("POST", f"/v1/models/{name}/predict?include=probabilities", **request)
            assert reply["probabilities"][0] == pytest.approx(chances)
    for field, value, words in (
        ("size", "huge", "a number"),
        ("since", "soon", "a date"),
        ("open", "ajar", "true or false"),
    ):
        reply = server.post(
            f"/v1/models/{name}/predict", json={"X": [RECORDS[0], RECORDS[0] | {field: value}]}
        )
        assert_problem(reply, 422, value, "row 1", field, words)


def test_dates_that_could_be_either_way_stay_text_until_that_is_said(server):
    text = "on,n\n01/02/2024,1\n03/04/2024,2\n"
    unsure = server.upload(text)
    assert unsure["columns"][0]["type"] == "text"
    assert "?day_first=" in unsure["warnings"][0]
    for order, first in ((True, "2024-02-01"), (False, "2024-01-02")):
        dataset = server.upload(text, day_first=order)["id"]
        assert server.ok("GET", f"/v1/datasets/{dataset}/rows")["rows"][0] == [first, 1]


def test_a_sheet_can_be_chosen(server):
    assert "'other'" in server.upload(FILES["xlsx"])["warnings"][0]
    for sheet in ("other", "1"):
        dataset = server.upload(FILES["xlsx"], sheet=sheet)
        assert (dataset["read_as"]["sheet"], dataset["rows"], dataset["warnings"]) == (
            "other",
            1,
            [],
        )


def test_a_late_cell_retypes_the_whole_column(server):
    lines = [f'{i},{i},"a\n{i % 7}",01/02/2024,' for i in range(400_000)]
    dataset = server.upload(
        "\n".join(["n,code,note,on,", *lines, "0.5,007,é,13/02/2024,x"]).encode("cp1252")
    )
    assert [column["type"] for column in dataset["columns"]] == [
        "number",
        "text",
        "text",
        "datetime",
        "text",
    ]
    assert server.ok("GET", f"/v1/datasets/{dataset['id']}/rows?offset=399999")["rows"] == [
        [399_999, "399999", "a\n5", "2024-02-01", None],
        [0.5, "007", "é", "2024-02-13", "x"],
    ]
    reply = server.post("/v1/datasets", content="\n".join(["n,code,note,on,", *lines, "1,2"]))
    assert_problem(reply, 422, "Line 800002", "2 cell")


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("towns.csv", CSV)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        *(
            (FILES[form][:-40], {}, words)
            for form, words in (
                ("Parquet", ["Parquet", "cut short"]),
                ("Arrow file", ["Arrow", "cut short"]),
                ("Arrow stream", ["Arrow"]),
                ("xlsx", ["xlsx"]),
                ("gzip", ["gzip", "cut short"]),
                ("JSON", ["JSON", "line"]),
                ("JSON Lines", ["Line 4"]),
            )
        ),
        (CSV[:-25], {}, ["Line 5"]),
        (CSV, {"filename": "towns.parquet"}, ["not parquet"]),
        (FILES["Parquet"], {"format": "csv"}, ["is parquet"]),
        (FILES["xlsx"], {"sheet": "none"}, ["'none'", "'other'"]),
        (saved(zipped), {}, ["zip archive"]),
        (b"%PDF-1.7\n1 0 obj\n", {}, ["PDF"]),
        ("<!DOCTYPE html>\n<p>Please log in</p>\n", {}, ["HTML"]),
        ('[{"a": {"b": 1}}]', {}, ["row 0", "'a'", "single value"]),
        (
            saved(lambda file: pq.write_table(pa.table({"a": [[1]]}), file)),
            {},
            ["'a'", "single value"],
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_broken_file_names_its_fault_and_leaves_nothing(server, content, options, words):
    before = server.stored()
    assert_problem(server.post("/v1/datasets", content=content, params=options), 422, *words)
    assert server.stored() <= before


def packed_arrow(opener, table, **options):
    sink = pa.BufferOutputStream()
    with opener(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def test_a_compressed_arrow_body_is_refused_before_it_is_inflated():
    zeros = pa.table({"x": np.zeros(2**20), "y": np.zeros(2**20)})
    body = packed_arrow(pa.ipc.new_stream, zeros, compression="zstd")
    assert read_arrow(body, Settings(max_upload_mb=16)).table == zeros
    assert read_plain_arrow(body, Settings()) is None
    before = pa.default_memory_pool().total_bytes_allocated()
    with pytest.raises(TooLarge, match="Once inflated"):
        read_arrow(body, Settings(max_upload_mb=15))
    assert pa.default_memory_pool().total_bytes_allocated() < before + 2**20


def test_what_inflates_past_the_limit_is_refused(tmp_path):
    far = openpyxl.Workbook()
    far.active["A1"] = far.active["XFD1048576"] = 1
    repeated = pa.table({"t": pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 1000])})
    zeros = pa.table({"x": np.zeros(200_000)})
    coded = pa.table({"t": pa.DictionaryArray.from_arrays([0], ["a", "x" * 2_000_000])})
    packed = [
        packed_arrow(opener, table, compression=codec, metadata_version=version)
        for opener in (pa.ipc.new_stream, pa.ipc.new_file)
        for table, codec in ((zeros, "zstd"), (coded, "lz4"))
        for version in (pa.ipc.MetadataVersion.V4, pa.ipc.MetadataVersion.V5)
    ]
    with Server(tmp_path, max_upload_mb=1, max_body_mb=1, run_jobs=False) as small:
        for content, limit in (
            (b"1,2\n" * 300_000, "MAX_UPLOAD_MB"),
            (gzip.compress(b"1,2\n" * 300_000), "MAX_UPLOAD_MB"),
            (saved(lambda file: pq.write_table(repeated, file)), "MAX_UPLOAD_MB"),
            (workbook(*[["a"] * 20] * 3000), "MAX_BODY_MB"),
            (saved(far.save), "MAX_BODY_MB"),
            *((content, "MAX_UPLOAD_MB") for content in packed),
        ):
            assert_problem(small.post("/v1/datasets", content=content), 413, limit)
        assert small.stored() == set()
