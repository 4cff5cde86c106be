// The public API. Paths are relative, so the console works under a proxy's prefix too.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (value) => sessionStorage.setItem("key", value),
};

export const path = (strings, ...parts) => String.raw(strings, ...parts.map((part) => encodeURIComponent(part).replace("%40", "@")));

export async function api(url, { method = "GET", json, body } = {}) {
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  if (json) headers["Content-Type"] = "application/json";
  let reply;
  try {
    reply = await fetch(url.replace(/^\//, ""), { method, headers, body: json ? JSON.stringify(json) : body });
  } catch {
    throw new Refusal(0, "The server does not answer.");
  }
  const document = await reply.json().catch(() => null);
  if (!reply.ok) throw new Refusal(reply.status, document?.detail ?? `The server answered ${reply.status}.`);
  return document;
}

export async function every(url) {
  const page = await api(url);
  return page.next ? [...page.items, ...(await every(page.next))] : page.items;
}

export async function startJob(url, json) {
  const job = await api(`${url}?wait=0`, { method: "POST", json });
  location.hash = path`#/jobs/${job.id}`;
}
