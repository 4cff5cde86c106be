// Asks a model about one record, and shows the same request as a command.

import { api, key, path } from "./api.js";
import { field, figure, fill, form, h, note, section, select, table, warnings } from "./dom.js";

const MOST_COLUMNS = 200;
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function valueOf(text, type) {
  if (text.trim() === "") return null;
  if (type === "boolean") return text === "true";
  return ["integer", "number"].includes(type) && Number.isFinite(Number(text)) ? Number(text) : text;
}

export function trial(version, methods) {
  const action = methods.includes("predict") ? "predict" : methods.includes("transform") && "transform";
  if (!action) return null;
  if (version.columns.length > MOST_COLUMNS) return section("Try a record", note(`This model takes more than ${MOST_COLUMNS} columns, so ask it through the API.`));
  const url = path`v1/models/${version.model}@${version.version}/${action}`;
  const inputs = version.column_types.map((type) =>
    type === "boolean" ? select([["", "missing"], "true", "false"]) : h("input", { placeholder: type === "datetime" ? "2024-12-31" : type }));
  const body = () => ({
    X: [Object.fromEntries(version.columns.map((name, j) => [name, valueOf(inputs[j].value, version.column_types[j])]))],
    ...(methods.includes("predict_proba") && { include: ["probabilities"] }),
  });
  const [command, answer] = [h("pre", { tabindex: 0, "aria-label": "The request as a command" }), h("div.stack", { role: "status" })];
  const copy = h("button", { type: "button", onclick: () => copyFrom(command, copy) }, "Copy the curl");
  const write = () => {
    const authorised = key.get() ? ' \\\n  -H "Authorization: Bearer $FITSERVE_KEY"' : "";
    command.textContent = `curl ${quoted(new URL(url, location).href)}${authorised} \\\n  -H 'Content-Type: application/json' \\\n  -d ${quoted(JSON.stringify(body()))}`;
    copy.textContent = "Copy the curl";
  };
  const ask = async () => {
    fill(answer);
    fill(answer, result(await api(url, { method: "POST", json: body() }), version));
  };
  const fields = h("div.fields", { oninput: write }, inputs.map((input, j) => field(version.columns[j], input)));
  write();
  return section("Try a record", version.preparation && note("An empty field is a missing value."),
    h("div.pair", {}, form(action === "predict" ? "Predict" : "Transform", ask, fields), h("div", {}, answer, command, h("div.row", {}, copy))));
}

function result(reply, version) {
  if (reply.X) {
    const values = reply.X.indices?.map((j, p) => [reply.columns[j], reply.X.data[p]]) ?? reply.columns.map((name, j) => [name, reply.X[0][j]]);
    return [table("Result", ["Column", ["Value"]], values.slice(0, 1000).map(([name, value]) => [name, figure(value)])), warnings(reply.warnings)];
  }
  const chances = reply.probabilities?.[0].map((share, c) => [String(reply.classes[c]), share]).sort((a, b) => b[1] - a[1]).slice(0, 5);
  return [
    h("div", {}, note(`Predicted ${version.target ?? "value"}`), h("p.figure", {}, reply.classes ? String(reply.predictions[0]) : [reply.predictions[0]].flat().map(figure).join(", "))),
    chances && table("Probabilities", ["Class", ["Probability"]], chances.map(([label, share]) => [label, `${(100 * share).toFixed(1)}%`])),
    warnings(reply.warnings),
  ];
}

// A page that is not served over TLS or from this machine has no clipboard.
async function copyFrom(command, button) {
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(command);
    button.textContent = "Selected: press Ctrl-C";
  }
}
