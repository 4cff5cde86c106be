// The list of models, and one model's versions, aliases and report.

import { api, every, path } from "./api.js";
import { actionButton, alertBox, count, field, figure, h, moment, note, section, table, warnings } from "./dom.js";
import { evaluationReport } from "./reports.js";
import { trial } from "./trial.js";

const MOST_ROWS = 1000;
const tags = (aliases) => h("span.row", {}, aliases.map((alias) => h("span.tag", {}, alias)));
const scoresOf = (version) => version.evaluation?.scores ?? {};
let alias = "prod";

function called({ type, params }) {
  if (type === "Pipeline") return params.steps.map((step) => (step.type ? called(step) : step)).join(" → ");
  const given = Object.entries(params ?? {}).map(([name, value]) => `${name}=${value?.type ? called(value) : JSON.stringify(value)}`);
  return given.length ? `${type}(${given.join(", ")})` : type;
}

export async function modelsPage() {
  const models = await every("v1/models?limit=1000");
  const rows = models.map((own) => [
    h("a", { href: path`#/models/${own.model}` }, own.model), own.version, called(own.estimator),
    Object.entries(scoresOf(own)).map(([name, { mean }]) => `${name} ${figure(mean)}`).join(", ") || "–", moment(own.created_at),
  ]);
  return [
    h("h1", {}, "Models"),
    rows.length
      ? h("section", {}, table("Models", ["Model", ["Newest version"], "Estimator", "Validated", "Fitted"], rows))
      : section("No models yet", note("Upload a table and pick a column to predict."), h("div.row", {}, h("a.button.primary", { href: "#/data" }, "Upload a table"))),
  ];
}

export async function modelPage({ refresh }, name, number) {
  const [version, versions, metadata] = await Promise.all([
    api(path`v1/models/${number ? `${name}@${number}` : name}`),
    every(path`v1/models/${name}/versions?limit=1000`),
    api(path`v2/models/${number ? `${name}@${number}` : name}`).catch(() => null),
  ]);
  const hasData = version.dataset && (await every("v1/datasets?limit=1000")).some(({ id }) => id === version.dataset);
  return [
    h("div", {}, h("div.row", {}, h("h1", {}, `${name}@${version.version}`), tags(version.aliases)),
      note(`${called(version.estimator)}${version.rows ? `, fitted on ${count(version.rows, "row")}` : ""}${version.target ? ` to predict ${version.target}` : ""}`)),
    warnings(version.warnings),
    versionList(name, versions.reverse().slice(0, MOST_ROWS), version, hasData, refresh),
    version.evaluation && evaluationReport(version.evaluation),
    trial(version, metadata?.outputs.map((output) => output.name) ?? ["predict"]),
    version.preparation && section("How the columns are prepared", table("Preparation", ["Column", "Treatment"], version.preparation.slice(0, MOST_ROWS).map((own) => [own.name, own.treatment]))),
  ];
}

function versionList(name, versions, shown, hasData, refresh) {
  const [box, scores] = [alertBox(), [...new Set(versions.flatMap((own) => Object.keys(scoresOf(own))))]];
  const input = h("input", { value: alias, onchange: () => (alias = input.value.trim() || "prod") && refresh() });
  const current = versions.find((own) => own.aliases.includes(alias))?.version ?? 0;
  const move = ({ version }) => {
    const verb = version < current ? "Roll back" : "Promote";
    return version !== current && actionButton(verb, box, async () => {
      await api(path`v1/models/${name}/aliases/${alias}`, { method: "PUT", json: { version } });
      await refresh();
    }, { "aria-label": `${verb} ${version < current ? "to " : ""}version ${version}` });
  };
  const score = (own) => (own ? [figure(own.mean), h("span.soft", {}, ` ± ${figure(own.std && +own.std.toPrecision(2))}`)] : "–");
  const rows = versions.map((own) => [
    h("a", { href: path`#/models/${name}/${own.version}`, "aria-current": own.version === shown.version && "true" }, `Version ${own.version}`),
    own.aliases.length ? h("span.row", {}, tags(own.aliases), move(own)) : move(own),
    ...scores.map((title) => score(scoresOf(own)[title])), called(own.estimator), figure(own.rows), moment(own.created_at),
  ]);
  return section("Versions",
    table("Versions", ["Version", "Alias", ...scores.map((title) => [title]), "Estimator", ["Rows"], "Fitted"], rows), box,
    h("details", {}, h("summary", {}, "Move another alias"), h("div.fields", {}, field("Alias", input))),
    hasData && h("div.row", {}, h("a.button", { href: path`#/data/${shown.dataset}/${name}@${shown.version}` }, "Fit another version")));
}
