// Shows the page that the address names, and asks for the key when the server does.

import { key } from "./api.js";
import { datasetPage, dataPage } from "./data.js";
import { field, fill, form, h, note } from "./dom.js";
import { jobPage, jobsPage } from "./jobs.js";
import { modelPage, modelsPage } from "./models.js";

const PAGES = { data: [dataPage, datasetPage], models: [modelsPage, modelPage], jobs: [jobsPage, jobPage] };
const main = document.querySelector("main");
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, given, ...rest] = location.hash.split("/");
  const part = Object.hasOwn(PAGES, given) ? given : "data";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${part}` ? "page" : null;
  }
  let content;
  try {
    content = await PAGES[part][rest[0] ? 1 : 0]({ signal, refresh: show }, ...rest.map(decodeURIComponent));
  } catch (error) {
    content = [401, 403].includes(error.status) ? keyPage(error) : failurePage(error, part);
  }
  if (signal.aborted) return;
  fill(main, content);
  document.title = `${main.querySelector("h1").textContent} · fitserve`;
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function keyPage(error) {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" });
  const refused = error.status === 403 ? error.message : "That key was not accepted.";
  const enter = () => {
    key.set(input.value.trim());
    return show();
  };
  return h("section.narrow", {}, h("h1", {}, "This server needs a key"),
    (key.get() || error.status === 403) && h("p.error", { role: "alert" }, refused),
    form("Continue", enter, field("Admin key", input, "It is kept until you close this tab.")));
}

function failurePage(error, part) {
  return h("section.narrow", {}, h("h1", {}, error.status === 404 ? "Not found" : "Something went wrong"), note(error.message),
    h("div.row", {}, error.status === 404 ? h("a.button", { href: `#/${part}` }, `Back to ${part}`) : h("button", { onclick: show }, "Try again")));
}

addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
show();
