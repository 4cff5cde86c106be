// Builds elements. Text only ever becomes a text node, so users' text stays text.

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const section = (title, ...children) => h("section", {}, h("h2", {}, title), children);
export const note = (...text) => h("p.soft", {}, text);
export const warnings = (notes) => [...new Set(notes ?? [])].map((text) => h("p.warning", {}, text));
export const alertBox = () => h("p.error", { role: "alert" });
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function figure(value) {
  if (value == null) return "–";
  if (typeof value !== "number") return String(value);
  if (Math.abs(value) >= 1e15 || (value && Math.abs(value) < 1e-4)) return value.toExponential(2);
  return value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

// A head that is given as [text] is of a column of numbers.
export function table(label, heads, rows) {
  const kind = (j) => (Array.isArray(heads[j]) ? ".number" : "");
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label },
    h("table", {},
      h("thead", {}, h("tr", {}, heads.map((head, j) => h(`th${kind(j)}`, { scope: "col" }, head)))),
      h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell, j) => h(`td${kind(j)}`, { title: typeof cell === "string" && cell.length > 16 && cell }, cell)))))));
}

let ids = 0;
export const newId = () => `id-${++ids}`;

export function field(label, control, help) {
  const hint = help ? h("small", { id: newId() }, help) : null;
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", hint.id);
  return h("div.field", {}, h("label", { for: control.id }, label), control, hint);
}

export function select(options, chosen) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", {}, pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

// Runs one action at a time for a button, and shows its failure in a box.
export function guarded(button, box, action) {
  return async (event) => {
    event?.preventDefault();
    if (button.getAttribute("aria-disabled")) return;
    button.setAttribute("aria-disabled", "true");
    box.textContent = "";
    try {
      await action();
    } catch (error) {
      box.textContent = error.message;
    } finally {
      button.removeAttribute("aria-disabled");
    }
  };
}

export function actionButton(text, box, action, attributes = {}) {
  const button = h("button", { type: "button", ...attributes }, text);
  button.addEventListener("click", guarded(button, box, action));
  return button;
}

export function form(verb, action, ...children) {
  const [button, box] = [h("button.primary", {}, verb), alertBox()];
  return h("form", { onsubmit: guarded(button, box, action) }, children, box, h("div.row", {}, button));
}
