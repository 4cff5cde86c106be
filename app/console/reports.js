// What a validation and a selection have found.

import { barChart, curveChart, rocChart, scatterChart } from "./charts.js";
import { count, figure, h, note, section, table } from "./dom.js";

const MOST_CLASSES = 30;

export function evaluationReport({ scores, labels, confusion_matrix, curves }) {
  const figures = Object.entries(scores).map(([name, { mean, std, folds }]) =>
    h("div", {}, note(name), h("p.figure", {}, figure(mean)), h("small", {}, `± ${figure(std && +std.toPrecision(2))} over ${count(folds.length, "fold")}`)));
  const headline = h("div.fields", {}, figures);
  const matrix = labels?.length <= MOST_CLASSES && [h("h3", {}, "Confusion matrix"), confusion(labels, confusion_matrix)];
  const charts = [
    curves?.roc?.length > 0 && [h("h3", {}, curves.roc.length > 1 ? "ROC curves" : `ROC curve of class ${curves.roc[0].label}`), rocChart(curves.roc)],
    curves?.predicted_vs_actual?.map((points) => [h("h3", {}, "Predicted against actual"), scatterChart(points)]),
  ];
  return section("On rows that it had not seen", h("div.pair", {}, h("div", {}, headline, matrix), h("div", {}, charts)));
}

function confusion(labels, rows) {
  const cell = (value, row) => {
    const element = h("td", {}, figure(value));
    element.style.background = `rgb(36 86 200 / ${(0.45 * value) / (row.reduce((a, b) => a + b) || 1)})`;
    return element;
  };
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": "Confusion matrix" }, h("table.matrix", {},
    h("thead", {}, h("tr", {}, h("th", {}, "true ↓ predicted →"), labels.map((label) => h("th", { scope: "col" }, String(label))))),
    h("tbody", {}, rows.map((row, i) => h("tr", {}, h("th", { scope: "row" }, String(labels[i])), row.map((value) => cell(value, row)))))));
}

export function selectionReport({ selected, features, cv_results }) {
  const ranked = features.toSorted((a, b) => b.selected - a.selected || (a.rank ?? 1e18) - (b.rank ?? 1e18)).map((own) => ({ ...own, label: own.encoded ?? own.name }));
  const scored = ranked.filter(({ score }) => score != null && Math.abs(score) < 1e300).slice(0, 20);
  const shown = [["rank", "Rank"], ["score", "Score"], ["p_value", "p-value"]].filter(([name]) => ranked.some((own) => own[name] != null));
  const rows = ranked.slice(0, 500).map((own) => [own.label, own.selected ? h("span.tag", {}, "selected") : "", ...shown.map(([name]) => figure(own[name]))]);
  return [
    section(`${count(selected.length, "column")} selected`, h("p", {}, selected.slice(0, 200).join(", ") + (selected.length > 200 ? "…" : ""))),
    h("div.pair", {},
      scored.length > 0 && section("Column scores", barChart(scored)),
      cv_results && section("Score against the number of columns", curveChart(cv_results)),
      section("Every column", table("Columns", ["Column", "Chosen", ...shown.map(([, title]) => [title])], rows), ranked.length > 500 && note("These are the first 500."))),
  ];
}
