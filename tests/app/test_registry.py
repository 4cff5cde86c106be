"""Versions, aliases, lists and deletion."""

import json
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import core
from app.api.openapi import document
from app.registry.database import Database, revision_of
from app.registry.schema import metadata
from tests.samples import ROOT
from tests.server import Server, assert_problem, eventually, spec


def fit_answering(server, name, label):
    """A version that predicts `label` for [[0]]."""
    return server.fit(name, spec("GaussianNB"), X=[[0], [1], [8], [9]], y=[label, label, "~", "~"])


def answer(server, ref):
    return server.ask(ref, X=[[0]])["predictions"][0]


def test_references_follow_fits_and_aliases_at_once(server, name):
    for number, label in enumerate("ab", 1):
        assert fit_answering(server, name, label)["version"] == number
        assert answer(server, name) == label
    for number, label in ((2, "b"), (1, "a")):
        server.ok("PUT", f"/v1/models/{name}/aliases/prod", json={"version": number})
        assert answer(server, f"{name}@prod") == answer(server, f"{name}@{number}") == label
    versions = server.ok("GET", f"/v1/models/{name}/versions")["items"]
    assert [(v["version"], v["aliases"]) for v in versions] == [(1, ["prod"]), (2, [])]
    assert_problem(
        server.put(f"/v1/models/{name}/aliases/prod", json={"version": 3}), 404, f"{name}@3"
    )
    assert_problem(server.put(f"/v1/models/{name}/aliases/7", json={"version": 1}), 422, "alias")


def test_deletion_spares_what_an_alias_needs_and_never_reuses_a_number(server, name):
    before, path = server.stored(), f"/v1/models/{name}"
    for label in "abc":
        fit_answering(server, name, label)
    server.ok("PUT", f"{path}/aliases/prod", json={"version": 1})
    assert answer(server, name) == "c"
    for held in (path, f"{path}@1", f"{path}/versions/1"):
        assert_problem(server.delete(held), 409, "'prod'")
    assert_problem(server.delete(f"{path}/versions/0"), 404)
    server.ok("DELETE", f"{path}/versions/3", 204)
    assert answer(server, name) == "b"
    server.ok("DELETE", f"{path}/aliases/prod", 204)
    server.ok("DELETE", path, 204)
    assert_problem(server.post(f"{path}@2/predict", json={"X": [[0]]}), 404)
    eventually(lambda: server.stored() <= before, 5)
    assert fit_answering(server, name, "d")["version"] == 4


def test_racing_fits_get_consecutive_versions_which_come_in_pages(server, name):
    with ThreadPoolExecutor(12) as pool:
        fitted = list(pool.map(lambda i: fit_answering(server, name, str(i)), range(12)))
    assert [answer(server, f"{name}@{v['version']}") for v in fitted] == list(map(str, range(12)))
    listed, path = [], f"/v1/models/{name}/versions?limit=5"
    while path:
        page = server.ok("GET", path)
        listed, path = listed + [v["version"] for v in page["items"]], page["next"]
    assert listed == list(range(1, 13))
    models = server.ok("GET", "/v1/models?limit=1000")["items"]
    assert [m["version"] for m in models if m["model"] == name] == [12]


def test_a_change_in_one_process_reaches_another(server, name):
    fit_answering(server, name, "a")
    with Server(server.folder, run_jobs=False, model_cache_mb=0.001) as other:
        assert answer(other, name) == "a"
        fit_answering(server, name, "b")
        eventually(lambda: answer(other, name) == "b", 5)
        fit_answering(other, name, "c")
        assert [answer(other, f"{name}{ref}") for ref in ("", "@1", "@2", "@1")] == list("caba")


def test_a_damaged_artefact_is_never_unpickled(server, name):
    before = server.stored()
    fit_answering(server, name, "a")
    (key,) = (key for key in server.stored() - before if key.startswith("models/"))
    server.store.put(key, b"damaged")
    assert_problem(server.post(f"/v1/models/{name}/predict", json={"X": [[0]]}), 503, "damaged")


def test_the_catalogue_lists_every_estimator_with_typed_parameters(server):
    assert [item["type"] for item in server.ok("GET", "/v1/estimators")["items"]] == list(
        core.ESTIMATORS
    )
    svc = server.ok("GET", "/v1/estimators/SVC")
    assert (svc["roles"], svc["methods"]) == (
        ["classifier"],
        ["fit", "predict", "decision_function", "score"],
    )
    assert {"type": "number", "exclusiveMinimum": 0, "default": 1.0}.items() <= svc["params"][
        "C"
    ].items()
    assert "verbose" not in svc["params"]
    assert_problem(server.get("/v1/estimators/Forest"), 404, "SVC")


def test_the_committed_spec_is_the_one_served(server):
    committed = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert committed == document() == server.ok("GET", "/openapi.json"), "run `make generated`"


def test_a_migrated_database_and_a_new_one_both_have_the_declared_tables(tmp_path):
    def made(name, *earlier):
        database = Database(f"sqlite:///{tmp_path}/{name}.db")
        with database.writing() as connection:
            for revision in earlier:
                database.migrate(connection, revision)
            database.migrate(connection)
            options = {"compare_server_default": True}
            context = MigrationContext.configure(connection, opts=options)
            assert compare_metadata(context, metadata) == []
            (found := sa.MetaData()).reflect(connection)
            return revision_of(connection), {
                name: (table.c.keys(), len(connection.execute(table.select()).all()))
                for name, table in found.tables.items()
            }

    assert made("migrated", "001") == made("new")
