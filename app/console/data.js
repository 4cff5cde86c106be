// Uploading a table, seeing its columns, and asking for a fit or a selection.

import { api, path, startJob } from "./api.js";
import { actionButton, alertBox, count, field, figure, fill, form, guarded, h, moment, note, section, select, table, warnings } from "./dom.js";
import { estimatorPicker } from "./estimators.js";

const MOST_COLUMNS = 500;
const lastChoices = new Map(); // for each data set, so that another version starts from them

export async function dataPage({ refresh }) {
  const { items, next } = await api("v1/datasets");
  const box = alertBox();
  const remove = (own) => actionButton("Delete", box, async () => {
    if (!confirm(`Delete ${own.filename || own.id}? Models that were fitted on it stay.`)) return;
    await api(path`v1/datasets/${own.id}`, { method: "DELETE" });
    await refresh();
  }, { "aria-label": `Delete ${own.filename || own.id}` });
  const rows = items.map((own) => [h("a", { href: path`#/data/${own.id}` }, own.filename || own.id), figure(own.rows), moment(own.created_at), remove(own)]);
  return [
    h("h1", {}, "Data"),
    dropZone(box),
    box,
    rows.length
      ? section("Uploaded", table("Data sets", ["File", ["Rows"], "Uploaded", [h("span.unseen", {}, "Actions")]], rows), next && note("These are the newest."))
      : note("Nothing is uploaded yet. Start with a table that has a row for each case, and a column to predict."),
  ];
}

function dropZone(box) {
  const [input, prompt] = [h("input", { type: "file" }), h("span", { role: "status" }, "Drop a file here, or choose one")];
  const zone = h("label.drop", {}, input, prompt, h("small", {}, "CSV, TSV, xlsx, Parquet, Arrow, JSON or svmlight, just as it is"));
  const upload = (file) => file && guarded(zone, box, async () => {
    const before = prompt.textContent;
    prompt.textContent = `Reading ${file.name}…`;
    try {
      const { id } = await api(path`v1/datasets?filename=${file.name}`, { method: "POST", body: file });
      location.hash = path`#/data/${id}`;
    } finally {
      [prompt.textContent, input.value] = [before, ""];
    }
  })();
  input.addEventListener("change", () => upload(input.files[0]));
  for (const name of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(name, (event) => {
      zone.classList.toggle("over", name === "dragover");
      if (name === "drop") upload(event.dataTransfer.files[0]);
    });
  }
  return zone;
}

export async function datasetPage(_, id, ref) {
  const [dataset, { items: catalogue }] = await Promise.all([api(path`v1/datasets/${id}`), api("v1/estimators")]);
  const columns = dataset.columns.slice(0, MOST_COLUMNS);
  if (ref) {
    const { model, target, columns: used } = await api(path`v1/models/${ref}`);
    lastChoices.set(id, { model, target, unticked: columns.map(({ name }) => name).filter((name) => name !== target && !used.includes(name)) });
  }
  const { rows } = dataset.columns.length > 2000 ? { rows: [] } : await api(path`v1/datasets/${id}/rows?limit=100`);
  const ticks = columns.map(({ name }) => h("input", { type: "checkbox", checked: !lastChoices.get(id)?.unticked.includes(name), "aria-label": `Use ${name}` }));
  const examples = (j) => h("span.soft", {}, rows.slice(0, 3).map((row) => String(row[j] ?? "–")).join(", "));
  const data = (target) => {
    const unticked = columns.filter((_, j) => !ticks[j].checked).map(({ name }) => name);
    const unused = new Set([target, ...unticked]);
    lastChoices.set(id, { ...lastChoices.get(id), target, unticked });
    const features = unused.size > 1 ? dataset.columns.map(({ name }) => name).filter((name) => !unused.has(name)) : null;
    return { dataset: id, target: target || null, features };
  };
  return [
    h("div", {}, h("h1", {}, dataset.filename || "Data set"), note(`${count(dataset.rows, "row")}, ${count(dataset.columns.length, "column")}`)),
    warnings(dataset.warnings),
    h("div.pair", {},
      h("div", {}, section("Columns",
        table("Columns", ["Use", "Name", "Type", ["Missing"], "First values"], columns.map((own, j) => [ticks[j], own.name, own.type, figure(own.missing), examples(j)])),
        columns.length < dataset.columns.length && note(`These are the first ${MOST_COLUMNS}; the rest are used too.`))),
      h("div", {}, taskForm(dataset, columns, rows, catalogue, data))),
  ];
}

function taskForm(dataset, columns, rows, catalogue, data) {
  const target = select([["", "Choose a column…"], ...columns.map(({ name }) => name)], lastChoices.get(dataset.id)?.target);
  const prepare = h("input", { type: "checkbox", checked: true });
  const folds = select([["5", "5 folds"], ["3", "3 folds"], ["10", "10 folds"], ["", "None"]]);
  const suggested = dataset.filename.replace(/\..*/, "").replace(/[^\w-]+/g, "-").replace(/^[_-]+/, "").slice(0, 100);
  const name = h("input", { value: lastChoices.get(dataset.id)?.model || suggested || "model", required: true, pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}", title: "Letters, digits, dots, hyphens and underscores" });
  const model = estimatorPicker("Estimator", catalogue, "LogisticRegression");
  const selector = estimatorPicker("Selector", catalogue, "SelectMRMR", "selector");
  const isAmount = ({ name, type }, j) => name === target.value && (type === "number" || (type === "integer" && new Set(rows.map((row) => row[j])).size > 12));
  const suggest = () => model.suggest(columns.some(isAmount) ? "Ridge" : "LogisticRegression");
  target.addEventListener("change", suggest);
  suggest();

  const shared = [field("Target", target, "The column to predict."), h("label.check", {}, prepare, "Fill gaps, scale numbers, and encode text and dates")];
  const request = (picker) => {
    if (!target.value && picker.roles().some((role) => ["classifier", "regressor"].includes(role))) throw new Error("Choose the target first.");
    return { ...data(target.value), prepare: prepare.checked };
  };
  const fit = () => {
    const validated = folds.value && model.roles().some((role) => ["classifier", "regressor"].includes(role));
    return startJob(path`v1/models/${name.value}/fit`, { ...request(model), estimator: model.value(), evaluate: validated ? { cv: +folds.value } : null });
  };
  const tasks = {
    "Fit a model": () => form("Fit", fit, shared[0], model.element, h("div.fields", {}, field("Model name", name), field("Validation", folds)), shared[1]),
    "Find what matters": () => form("Select columns", () => startJob("v1/select", { ...request(selector), selector: selector.value() }), shared[0], selector.element, shared[1]),
  };
  const body = h("div");
  const tabs = Object.entries(tasks).map(([title, make]) => h("button", {
    type: "button",
    onclick: (event) => {
      for (const tab of tabs) tab.ariaPressed = String(tab === event.currentTarget);
      fill(body, make());
    },
  }, title));
  tabs[0].click();
  return h("section", { "aria-label": "What to do with it" }, h("div.row", {}, tabs), body);
}
