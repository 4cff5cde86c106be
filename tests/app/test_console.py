"""The console in a real browser. With SCREENSHOTS set to a folder, each screen is saved there."""

import os
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.parts import program
from tests.samples import ROOT, blobs, real_file
from tests.server import Server, spec

pytestmark = pytest.mark.once
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    path = program("chromium")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=quiet) as own,
    ):
        yield own


@pytest.fixture
def page(browser):
    """Its `faults` are what it has logged as errors, and any request that left this machine."""
    with browser.new_context(
        viewport={"width": 1200, "height": 800}, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        page, faults = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request",
            lambda own: (
                own.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(own.url)
            ),
        )
        page.faults = faults
        yield page


def look(page, name):
    """Nothing may stick out sideways, on a wide screen or a narrow one."""
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            "() => document.documentElement.scrollWidth <= innerWidth", timeout=10_000
        )
        if folder := os.environ.get("SCREENSHOTS"):
            page.wait_for_timeout(400)
            page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def upload(page, server, file):
    page.goto(f"{server.base_url}/#/data")
    page.reload()  # or the page that is being left could get the file
    page.get_by_label("Drop a file here").set_input_files(file)


def test_titanic_goes_from_upload_to_a_promoted_model_and_a_prediction(page, tmp_path):
    file = real_file("titanic_train.csv")
    with Server(tmp_path) as server:
        for part, words in (
            ("models", "No models yet"),
            ("jobs", "No jobs yet"),
            ("data", "Nothing is uploaded"),
        ):
            page.goto(f"{server.base_url}/#/{part}")
            expect(page.get_by_text(words)).to_be_visible()
            look(page, f"empty-{part}")
        upload(page, server, file)
        expect(page.get_by_text("891 rows, 12 columns")).to_be_visible()
        for version, estimator in enumerate(("SVC", "LogisticRegression"), 1):
            page.get_by_label("Target").select_option("Survived")
            page.get_by_label("Estimator").select_option(estimator)
            for column in ("PassengerId", "Name", "Ticket", "Cabin") if version == 1 else ():
                page.get_by_label(f"Use {column}").press("Space")
            look(page, "dataset")
            page.get_by_text("Parameters").press("Enter")
            page.get_by_label("C", exact=True).fill("2")
            look(page, "parameters")
            press(page, "Fit")
            expect(page.get_by_role("heading", name=f"titanic_train@{version}")).to_be_visible()
            press(page, f"Promote version {version}")
            expect(page.locator("h1 + span")).to_have_text("prod")
            if version == 1:
                page.get_by_role("link", name="Fit another version").press("Enter")
        record = {"Pclass": "1", "Sex": "female", "Age": "29", "Fare": "80", "Embarked": "O'Hare"}
        for column, value in record.items():
            page.get_by_label(column, exact=True).fill(value)
        press(page, "Predict")
        expect(page.get_by_role("status").locator(".figure")).to_have_text("1")
        expect(page.get_by_role("region", name="Confusion matrix")).to_be_visible()
        expect(page.get_by_role("img", name="ROC curve").locator("svg").first).to_be_visible()
        look(page, "model")
        press(page, "Copy the curl")
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        command = page.evaluate("navigator.clipboard.readText()")
        assert (
            b'"predictions":[1]'
            in subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout
        )
        press(page, "Roll back to version 1")
        expect(page.get_by_role("button", name="Promote version 2")).to_be_visible()
        promoted = server.ok("GET", "/v1/models/titanic_train@prod")
        assert (promoted["estimator"], len(promoted["columns"])) == (spec("SVC", C=2), 7)
        for part in ("Models", "Jobs", "Data"):
            page.get_by_role("link", name=part, exact=True).click()
            expect(page.get_by_role("heading", name=part, exact=True)).to_be_visible()
            look(page, part.lower())
    assert page.faults == []


def test_selection_and_regression_show_their_charts_and_users_text_as_text(page, server, tmp_path):
    X, y = blobs()
    odd = "<img src=x onerror=alert(1)>", "<a href='//example.invalid'>b</a>"
    rows = (
        f"{a:.3f},{b:.3f},{c:.3f},{a + label:.3f}\n"
        for (a, b, c), label in zip(X[:, :3], y, strict=True)
    )
    (tmp_path / "<i>odd.csv").write_text(f"{odd[0]},{odd[1]},__proto__,y\n{''.join(rows)}")
    upload(page, server, tmp_path / "<i>odd.csv")
    page.get_by_label("Target").select_option("y")
    expect(page.get_by_label("Estimator")).to_have_value("Ridge")
    page.get_by_label("Estimator").select_option("Pipeline")
    page.get_by_label("Step 2").select_option("SVR")
    look(page, "pipeline")
    press(page, "Fit")
    expect(
        page.get_by_role("img", name="Predicted against actual").locator("svg").first
    ).to_be_visible()
    for column in (*odd, "__proto__"):
        page.get_by_label(column, exact=True).fill("1")
    press(page, "Predict")
    expect(page.get_by_text("Predicted y")).to_be_visible()
    look(page, "regression")
    for selector, chart in (
        ("SelectKBest", "Column scores"),
        ("RFECV", "Score against the number"),
    ):
        upload(page, server, tmp_path / "<i>odd.csv")
        press(page, "Find what matters")
        page.get_by_label("Target").select_option("y")
        page.get_by_label("Selector").select_option(selector)
        if selector == "RFECV":
            page.get_by_label("estimator", exact=True).select_option("Ridge")
        else:
            page.get_by_text("Parameters").click()
            page.get_by_label("score_func").fill("f_regression")
        press(page, "Select columns")
        expect(page.get_by_role("img", name=chart).locator("svg").first).to_be_visible()
        expect(page.get_by_role("cell", name=odd[0])).to_be_visible()
        assert page.locator("main img, main i, main svg a").count() == 0
        look(page, selector)
    assert page.faults == []


def test_it_asks_for_the_key_and_explains_each_failure(page, tmp_path):
    with Server(tmp_path / "data", admin_keys="the-key", run_jobs=False) as server:
        page.goto(str(server.base_url))
        expect(page.get_by_label("Admin key")).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.get_by_text("not accepted")).to_be_visible()
        look(page, "key")
        page.keyboard.type("the-key\n")
        expect(page.get_by_role("heading", name="Data")).to_be_visible()
        (tmp_path / "ragged.csv").write_text("a,b\n1,2\n3,4\n5,6,7\n8,9\n")
        upload(page, server, tmp_path / "ragged.csv")
        expect(page.get_by_role("alert")).to_contain_text("4")
        look(page, "bad-upload")
        upload(page, server, ROOT / "samples/fruit.csv")
        page.get_by_label("Target").select_option("fruit")
        page.get_by_text("Parameters").click()
        page.get_by_label("C", exact=True).fill("-1")
        press(page, "Fit")
        expect(page.get_by_role("alert")).to_contain_text("C must be")
        page.get_by_label("C", exact=True).fill("")
        press(page, "Fit")
        expect(page.get_by_role("progressbar")).to_be_visible()
        look(page, "job")
        press(page, "Cancel")
        expect(page.get_by_text("It was cancelled")).to_be_visible()
        look(page, "cancelled")
        page.goto(f"{server.base_url}/#/models/absent")
        expect(page.get_by_text("There is no model absent.")).to_be_visible()
        look(page, "not-found")
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_text("does not answer")).to_be_visible()
    look(page, "down")
    assert [fault for fault in page.faults if "Failed to load resource" not in fault] == []


def test_an_example_runs_in_the_reference(page, server):
    page.goto(f"{server.base_url}/docs#/jobs/fit")
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"model": "example"')
    assert page.faults == []
