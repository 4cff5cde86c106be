"""Uploading files, and reading them back."""

import numpy as np
import pytest

from tests.server import assert_problem

CLEAN = "town,size,count,open\nZürich,1.5,3,true\nMálaga,-0.25,,false\nSète,20.0,7,true\n"
ROWS = [["Zürich", 1.5, 3, True], ["Málaga", -0.25, None, False], ["Sète", 20.0, 7, True]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read_back(server, content, **options):
    dataset = server.upload(content, **options)
    return dataset, server.ok("GET", f"/v1/datasets/{dataset['id']}/rows")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.strip().encode(),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace(",", " , ").encode(),
        CLEAN.replace(",,", ",NA,").encode(),
        CLEAN.replace("\n", ",\n,,,,\n\n").encode(),
        CLEAN.replace("Sète", '"Sète"').encode(),
        f"Report for May\n\n{CLEAN}".encode(),
        f"{CLEAN}Total,21.25,10,\n".encode(),
        EUROPEAN.encode(),
        f"sep=;\n{EUROPEAN}".encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(server, content):
    dataset, table = read_back(server, content)
    assert table == {"columns": ["town", "size", "count", "open"], "rows": ROWS}
    assert [(c["type"], c["missing"]) for c in dataset["columns"]] == [
        ("text", 0), ("number", 0), ("integer", 1), ("boolean", 0),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "options", "columns", "rows"),
    [
        ("1,2,3\n4,5,6\n", {}, ["x0", "x1", "x2"], [[1, 2, 3], [4, 5, 6]]),
        ("1,,3,\n4,,6,\n", {}, ["x0", "x1", "x2"], [[1, None, 3], [4, None, 6]]),
        ("1,2\n4,5\n", {"header": True}, ["1", "2"], [[4, 5]]),
        ("0,1,y\n0.5,0.7,1\n", {}, ["0", "1", "y"], [[0.5, 0.7, 1]]),
        ("a,a,\n1,2,3\n", {}, ["a", "a_1", "x2"], [[1, 2, 3]]),
        (
            "zip,id\n007,12345678901234567890\n120,1\n",
            {},
            ["zip", "id"],
            [["007", "12345678901234567890"], ["120", "1"]],
        ),
        ('x,tags\n1.250,"1,2"\n', {}, ["x", "tags"], [[1.25, "1,2"]]),
        (
            "a,b,c\nNone,None,-200\n1,None,5\n",
            {"missing": "-200.0"},
            ["a", "b", "c"],
            [[None, "None", None], [1, "None", 5]],
        ),
        ("x\n1\n\n3\n\n", {}, ["x"], [[1], [None], [3]]),
        ("a,b\n-200.0,1\n2.5,-200\n", {"missing": "-200"}, ["a", "b"], [[None, 1], [2.5, None]]),
        ("a;b\n1,234;2\n", {"decimal": ","}, ["a", "b"], [[1.234, 2]]),
        ('t,n\n"two\nlines, ""quoted""",1\n', {}, ["t", "n"], [['two\nlines, "quoted"', 1]]),
        (
            "a;b;c;d\n12,3 %;-€1.234,50;$5;(1)\n7%;(2,5 €);£5;(2)\n",
            {},
            ["a", "b", "c", "d"],
            [[0.123, -1234.5, "$5", "(1)"], [0.07, -2.5, "£5", "(2)"]],
        ),
        ("x  y\n 1 2.5 \n3   4\n", {}, ["x", "y"], [[1, 2.5], [3, 4]]),
        ("a,b\nÅsa\x1b[0m,555 123 456\n", {}, ["a", "b"], [["Åsa\x1b[0m", "555 123 456"]]),
        (
            '[{"a": "1.5", "b": "007"}, {"a": "", "b": "x"}]',
            {},
            ["a", "b"],
            [[1.5, "007"], [None, "x"]],
        ),
        (
            '[{"a": "15", "b": 1}, {"a": "NA", "b": "NA"}]',
            {},
            ["a", "b"],
            [["15", 1], ["NA", None]],
        ),
        ("at,n\n12:30,1\n", {}, ["at", "n"], [["12:30", 1]]),
        (
            "# made by hand\n+1 qid:4 3:2.5 1:1 # note\n-1\n",
            {},
            ["label", "1", "2", "3"],
            [[1, 1, 0, 2.5], [-1, 0, 0, 0]],
        ),
        ("0.5 0:1e-2\r\n", {}, ["label", "0"], [[0.5, 0.01]]),
    ],
)
def test_particular_files(server, content, options, columns, rows):
    assert read_back(server, content, **options)[1] == {"columns": columns, "rows": rows}


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, ["empty"]),
        ("a,b\n", {}, ["no row"]),
        ("a,b\n1,2\n\n3\n5,6\n", {}, ["Line 4", "1 cell"]),
        ("a,b\n1,2\n3,4,5\n", {}, ["Line 3", "3 cell"]),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, ["Line 2", "quote"]),
        ("x\n1,5\n2,5\n", {}, ["Line 2"]),
        ("a;b\n1,234;2\n", {}, ["'1,234'", "decimal"]),
        ("oops,2.5\n1.5,3.5\n2.5,1.5\n", {}, ["'oops'", "header"]),
        ("1 1:2\n1 1:x\n", {}, ["Line 2", "'1:x'"]),
        ("1 1:nan\n", {}, ["Line 1", "'1:nan'"]),
        ("1 1:2\n\n0 2:1 2:3\n", {}, ["Line 3", "repeats"]),
        ("a,b\n1,2\n", {"format": "svmlight"}, ["svmlight"]),
        (b"PK\x03\x04\x00\x00\x08\x00\xff\x81\x8d", {}, []),
        ("a\n1\n", {"filename": "a.xlsx"}, [".xlsx"]),
        ("a\n1\n", {"encoding": "rot13"}, ["rot13"]),
        ("a\n1\n", {"separator": "ab"}, ["separator"]),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(server, content, options, words):
    before = server.stored()
    assert_problem(server.post("/v1/datasets", content=content, params=options), 422, *words)
    assert server.stored() <= before


def test_a_huge_index_is_refused_before_anything_is_allocated(server):
    assert_problem(server.post("/v1/datasets", content="1 999999999999:1\n"), 413, "MAX_COLUMNS")


def test_a_stray_word_among_numbers_is_reported(server):
    dataset = server.upload("a,b\n1,2\n3,oops\n5,6\n")
    assert dataset["warnings"] == [
        "'oops' in row 1 (counting from 0), column 'b' is not a number, so the column is text."
    ]


def test_rows_come_in_slices(server):
    for content in (
        "".join(f"{i},1\n" for i in range(30)),
        "".join(f"{i} 1:1\n" for i in range(30)),
    ):
        path = f"/v1/datasets/{server.upload(content)['id']}/rows"
        assert server.ok("GET", path, params={"offset": 28, "limit": 5})["rows"] == [
            [28, 1],
            [29, 1],
        ]
        assert server.ok("GET", path, params={"offset": 10**30})["rows"] == []
    assert_problem(server.get(path, params={"limit": 10_001}), 422, "limit")


def test_deleting_a_data_set_removes_its_bytes(server):
    dataset = server.upload(CLEAN, filename="towns.csv")
    path = f"/v1/datasets/{dataset['id']}"
    assert server.ok("GET", path) == dataset
    assert server.ok("GET", "/v1/datasets?limit=1")["items"][0]["filename"] == "towns.csv"
    assert f"datasets/{dataset['id']}.parquet" in server.stored()
    server.ok("DELETE", path, 204)
    assert f"datasets/{dataset['id']}.parquet" not in server.stored()
    assert_problem(server.get(path), 404, dataset["id"])
    assert_problem(server.delete(path), 404)


def test_every_number_is_read_to_the_last_bit(server):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000)).tolist()
    wholes = rng.integers(-(10**18) + 1, 10**18, 3000) // 10 ** rng.integers(0, 18, 3000)
    rows = [
        [repr(v), f"{v:.6e}", f"{v % 1e6:.9f}", f"{n:+,}"]
        for v, n in zip(values, wholes.tolist(), strict=True)
    ]
    expected = [[*map(float, row[:3]), int(row[3].replace(",", ""))] for row in rows]
    text = "\n".join(map(";".join, rows))
    for content in (text, text.translate(str.maketrans(".,", ",."))):
        dataset = server.upload(content)["id"]
        assert server.ok("GET", f"/v1/datasets/{dataset}/rows?limit=3000")["rows"] == expected
