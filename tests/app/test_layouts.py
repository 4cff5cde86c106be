"""Where a table starts and ends, and what its first row is."""

import io

import openpyxl
import polars as pl
import pytest

from tests.server import assert_problem, spec

pytestmark = pytest.mark.once

MONTHS = "".join(f"M{i},{i},5\n" for i in range(12))
FRACTIONS = "".join(f"{i}.5,0.{i}1,1.{i}1\n" for i in range(12))


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def read(server, content, **options):
    dataset = server.post("/v1/datasets", content=content, params=options).raise_for_status().json()
    table = server.ok("GET", f"/v1/datasets/{dataset['id']}/rows")
    return table["columns"], table["rows"], " ".join(dataset["warnings"])


CASES = {
    "years": ("month,2022,2023\n" + MONTHS, {}, ["month", "2022", "2023"], [["M0", 0, 5], 12]),
    "prices": ("Al,$5.00\nBo,$6.00\nCy,$7.00", {}, ["x0", "x1"], [["Al", 5], 3]),
    "a gap first": ("Al,-\nBo,6\nCy,7", {}, ["x0", "x1"], [["Al", None], 3]),
    "gaps first": (
        "Rome,,\nOslo,9,1\nOslo,1,1",
        {"header": False},
        ["x0", "x1", "x2"],
        [["Rome", None, None], 3],
    ),
    "codes": (
        "c,d,e\n007,001.1,+4915112345678\n1E5,038,+4915112345679",
        {},
        ["c", "d", "e"],
        [["007", "001.1", "+4915112345678"], 2],
    ),
    "stray quotes": (
        't\tl\n"Hi\tham\nok\tham\nis 6"\tspam\nbye\tham',
        {},
        ["t", "l"],
        [['"Hi', "ham"], 4],
    ),
    "a quoted line": ('t\tl\n"Hi\nthere"\t1\nbye\t2', {}, ["t", "l"], [["Hi\nthere", 1], 2]),
    "a surname": ("a,b,c\nAl,Ng,1\nBo,Li,2\nCy,Sum,3", {}, ["a", "b", "c"], [["Al", "Ng", 1], 3]),
    "a total": ("a,b\nAl,1\nBo,2\nTotal,3", {}, ["a", "b"], [["Al", 1], 2]),
    "a total, kept": (
        "a,b\nAl,1\nBo,2\nTotal,3",
        {"drop_total": False},
        ["a", "b"],
        [["Al", 1], 3],
    ),
    "a title with a comma": (
        "Sales, 2024\na,b,c\n1,x,2\n2,y,3",
        {},
        ["a", "b", "c"],
        [[1, "x", 2], 2],
    ),
    "comments": ("# by x, y\n# on z\na,b\n1,2\n2,3\n4,4", {}, ["a", "b"], [[1, 2], 3]),
    "stated lines": ("p,q\na,b\nx,y\nz,w", {"skip_lines": 1}, ["a", "b"], [["x", "y"], 2]),
    "a centred title": (
        workbook([None, "Sales"], ["a", "b", "c"], [1, 2, 3], [4, 5, 7]),
        {},
        ["a", "b", "c"],
        [[1, 2, 3], 2],
    ),
    "typed numbers": (workbook(["a"], [1.234], [2.5]), {"decimal": ","}, ["a"], [[1.234], 2]),
    "R": ('"a" "b"\n"1" 5 "p q"\n"2" 6 "r"\n', {}, ["x0", "a", "b"], [[1, 5, "p q"], 2]),
    "a separator at each end": ("a,b\n1,2,\n3,4,\n\x1a", {}, ["a", "b"], [[1, 2], 2]),
    "all accents": ("n;v\nAÇÃO;1\n€€;2".encode("cp1252"), {}, ["n", "v"], [["AÇÃO", 1], 2]),
    "labelled records": (
        '{"p": {"a": 1, "b": "x"}, "q": {"a": 2, "b": "y"}}',
        {},
        ["a", "b"],
        [[1, "x"], 2],
    ),
    "Polars": (
        pl.DataFrame({"c": pl.Series(["a", None], dtype=pl.Categorical)})
        .write_ipc_stream(None)
        .getvalue(),
        {},
        ["c"],
        [["a"], 2],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_names_and_every_row_are_found(server, case):
    content, options, names, (first, count) = CASES[case]
    columns, rows, _ = read(server, content, **options)
    assert (columns, rows[0], len(rows)) == (names, first, count)


@pytest.mark.parametrize(
    "content",
    [
        "Rome,,\nOslo,9,1\nOslo,1,1",
        "400,410,420\n" + FRACTIONS,
        "0,1,2\n" + FRACTIONS.replace(".5", ""),
    ],
)
def test_a_row_that_could_be_names_is_asked_about(server, content):
    assert_problem(server.post("/v1/datasets", content=content), 422, "?header=true")


def test_formulas_without_results_are_pointed_out(server):
    assert "formulas" in read(server, workbook(["a", "b"], [1, "=A2"], [2, "=A3"]))[2]


@pytest.mark.parametrize(
    ("features", "body", "count"),
    [
        (["town", "a", "b"], "Rome,,\nOslo,9,1\nOslo,1,1", 3),
        (["town", "a", "b"], "Rome,NA,NA\nOslo,9,1", 2),
        (["town", "a", "b"], "Rome,9,\nOslo,1,", 2),
        (["town", "a", "b"], "town,a,b\nOslo,9,1\nRome,1,1\nTotal,9,1", 3),
        (["town"], "town\nRome; Italy\nOslo; Norway", 2),
        (["a"], "a\n1,5\n2,5", 2),
    ],
)
def test_each_row_of_a_body_gets_an_answer(server, name, features, body, count):
    data = server.upload("town,a,b,y\nRome,1,2,u\nOslo,9,1,v\nRome,2,3,u\nOslo,8,1,v")["id"]
    server.fit(name, spec("MixedNB"), dataset=data, target="y", features=features)
    reply = server.ok(
        "POST", f"/v1/models/{name}/predict", content=body, headers={"Content-Type": "text/csv"}
    )
    assert len(reply["predictions"]) == count


@pytest.mark.parametrize("unit", ["1", "1.", " ", '"', "1:", "[", '\t"', "$"])
def test_a_long_run_of_one_thing_is_answered(server, unit):
    """A pattern that backtracks would take hours."""
    for content in (unit * 10**6 + "x", "1 1:" + unit * 10**6 + "x", "a\n" + unit * 10**6 + "x"):
        assert server.post("/v1/datasets", content=content).status_code in (201, 413, 422)
