// A form for any estimator, drawn from its schema in the catalogue.

import { field, fill, h, newId, select } from "./dom.js";

const GROUPS = { classifier: "Classifiers", regressor: "Regressors", selector: "Selectors", transformer: "Transformers", other: "Others" };
const branches = (schema) => (schema.anyOf ?? schema.oneOf)?.flatMap(branches) ?? [schema];
const isEstimator = (schema) => Boolean(schema?.$ref?.endsWith("/EstimatorSpec"));

// With no `chosen` type, it may be left empty.
export function estimatorPicker(label, catalogue, chosen, only) {
  const groupOf = ({ roles }) => Object.keys(GROUPS).find((role) => roles.includes(role)) ?? "other";
  const choice = h("select", {}, !chosen && h("option", { value: "" }, "Default"),
    Object.entries(GROUPS).filter(([role]) => !only || role === only).map(([role, title]) =>
      h("optgroup", { label: title }, catalogue.filter((own) => groupOf(own) === role).map(({ type }) => h("option", { selected: type === chosen }, type)))));
  const [about, parameters] = [h("small"), h("div.stack")];
  const entry = () => catalogue.find(({ type }) => type === choice.value);
  let controls = [];
  let touched = false;

  function draw() {
    const described = Object.entries(entry()?.params ?? {});
    controls = described.map(([name, schema]) => ({ name, ...control(name, schema, catalogue, entry().required.includes(name)) }));
    const [needed, rest] = [true, false].map((wanted) => controls.filter(({ name }) => entry().required.includes(name) === wanted).map(({ element }) => element));
    about.textContent = entry()?.description.split("\n\n")[0] ?? "";
    fill(parameters, needed, rest.length > 0 && h("details", {}, h("summary", {}, "Parameters"), h("div.fields", {}, rest)));
  }
  choice.addEventListener("change", draw);
  const element = h("div.stack", { oninput: () => (touched = true) }, h("div.field", {}, field(label, choice), about), parameters);
  draw();
  return {
    element,
    suggest(type) {
      if (touched || choice.value === type) return;
      choice.value = type;
      draw();
    },
    // A pipeline or a search has the roles of the model inside it.
    roles: () => (entry()?.roles.length ? entry().roles : (controls.find((own) => own.roles)?.roles() ?? [])),
    value() {
      const given = controls.map(({ name, value }) => [name, value()]).filter(([, value]) => value !== undefined);
      return choice.value ? { type: choice.value, ...(given.length && { params: Object.fromEntries(given) }) } : undefined;
    },
  };
}

function control(name, schema, catalogue, required) {
  const kinds = branches(schema);
  if (kinds.some(isEstimator) && !kinds.some((kind) => kind.enum)) {
    const picker = estimatorPicker(name, catalogue, required && "LogisticRegression");
    return { ...picker, element: h("fieldset", {}, picker.element) };
  }
  if (isEstimator(schema.items)) return steps(catalogue);
  const listed = kinds.flatMap((kind) => kind.enum ?? ("const" in kind ? [kind.const] : kind.type === "boolean" ? [true, false] : []));
  const usual = schema.default == null ? "none" : typeof schema.default === "string" ? schema.default : JSON.stringify(schema.default);
  const closed = kinds.every((kind) => kind.enum || "const" in kind || ["boolean", "null"].includes(kind.type));
  const hints = !closed && listed.length > 0 && h("datalist", { id: newId() }, listed.map((value) => h("option", { value: String(value) })));
  const input = closed ? select([["", `${usual} (default)`], ...listed.map(String)]) : h("input", { placeholder: required ? "JSON" : usual, required, list: hints?.id });
  const element = field(name, input, schema.description);
  if (hints) element.append(hints);
  return { element, value: () => parsed(input.value.trim()) };
}

function parsed(text) {
  if (text && Number.isFinite(Number(text))) return Number(text);
  try {
    return JSON.parse(text);
  } catch {
    return text || undefined;
  }
}

function steps(catalogue) {
  const [pickers, list] = [[], h("div.stack")];
  const draw = () => fill(list, pickers.map(({ element }) => h("fieldset", {}, element)));
  const add = (type) => pickers.push(estimatorPicker(`Step ${pickers.length + 1}`, catalogue, type)) && draw();
  ["StandardScaler", "SVC"].forEach(add);
  const buttons = h("div.row", {},
    h("button", { type: "button", onclick: () => add("SVC") }, "Add a step"),
    h("button", { type: "button", onclick: () => pickers.length > 1 && pickers.pop() && draw() }, "Remove the last"));
  return { element: h("div.stack", {}, list, buttons), value: () => pickers.map((own) => own.value()), roles: () => pickers.at(-1).roles() };
}
