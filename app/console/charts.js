// The charts, drawn by Plotly, which is loaded when the first is needed.

import { h } from "./dom.js";

const [BLUE, GREY, LINE] = ["#2456c8", "#aeb8cd", "#e8ebf2"];
let library;

// Plotly reads a few HTML tags in any text.
const plain = (text) => String(text).replace(/[&<>]/g, (c) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[c]);
const axis = (text, more) => ({ title: { text, standoff: 8 }, automargin: true, fixedrange: true, gridcolor: LINE, zeroline: false, ...more });
const diagonal = (low, high) => ({ x: [low, high], y: [low, high], mode: "lines", line: { color: GREY, dash: "dot" }, hoverinfo: "skip", showlegend: false });

function chart(label, traces, layout) {
  const element = h("div.chart", { role: "img", "aria-label": label });
  library ??= new Promise((onload, onerror) => document.head.append(h("script", { src: "console/plotly.min.js", onload, onerror })));
  const base = { height: 300, margin: { t: 8, r: 12, b: 8, l: 8 }, font: { family: "system-ui, sans-serif", color: "#596378" }, showlegend: false };
  const observer = new ResizeObserver(() => {
    if (!element.clientWidth) return;
    observer.disconnect();
    library.then(
      () => Plotly.newPlot(element, traces, { ...base, ...layout }, { displayModeBar: false, responsive: true }),
      () => (element.textContent = "The chart could not be loaded."),
    );
  });
  observer.observe(element);
  return element;
}

export function rocChart(curves) {
  const traces = curves.map((own) => ({ x: own.false_positive_rate, y: own.true_positive_rate, name: plain(own.label), mode: "lines", line: curves.length > 1 ? {} : { color: BLUE } }));
  const range = { range: [-0.01, 1.01] };
  return chart("ROC curve", [...traces, diagonal(0, 1)], { showlegend: curves.length > 1, xaxis: axis("False positive rate", range), yaxis: axis("True positive rate", range) });
}

export function scatterChart({ actual, predicted }) {
  const points = { x: actual, y: predicted, name: "", mode: "markers", marker: { color: BLUE, opacity: 0.55 } };
  return chart("Predicted against actual", [diagonal(Math.min(...actual), Math.max(...actual)), points], { xaxis: axis("Actual"), yaxis: axis("Predicted") });
}

export function barChart(columns) {
  const places = columns.map((_, j) => j);
  const bars = { type: "bar", orientation: "h", y: places, x: columns.map(({ score }) => score), hoverinfo: "x", marker: { color: columns.map(({ selected }) => (selected ? BLUE : GREY)) } };
  const ticktext = columns.map(({ label }) => `${plain(label.length > 24 ? `${label.slice(0, 23)}…` : label)} `);
  return chart("Column scores", [bars], { height: Math.max(300, 60 + 21 * columns.length), xaxis: axis("Score"), yaxis: axis("", { tickvals: places, ticktext, autorange: "reversed", showgrid: false }) });
}

export function curveChart({ n_features, mean_test_score, std_test_score }) {
  const line = { x: n_features, y: mean_test_score, name: "", mode: "lines+markers", line: { color: BLUE }, error_y: { array: std_test_score, color: GREY, thickness: 1, width: 2 } };
  return chart("Score against the number of columns", [line], { xaxis: axis("Columns", n_features.length < 12 ? { dtick: 1 } : {}), yaxis: axis("Validated score") });
}
