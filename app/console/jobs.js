// The list of jobs, and one job from its start to its result.

import { api, path } from "./api.js";
import { actionButton, alertBox, fill, h, moment, note, section, table, warnings } from "./dom.js";
import { evaluationReport, selectionReport } from "./reports.js";

const TITLES = { fit: "Fit", partial_fit: "Batch", select: "Selection", evaluate: "Evaluation", import: "Import" };
const titleOf = (job) => (job.model ? `${TITLES[job.kind]} of ${job.model}` : TITLES[job.kind]);
const statusOf = ({ status, progress }) => h(`span.tag.${status}`, {}, status === "running" ? `running, ${Math.round(progress * 100)}%` : status);

// Calls `step` again and again while the page is shown and it returns true. A failure is waited out.
async function repeat(signal, pause, box, step) {
  for (let again = true; again && !signal.aborted; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    try {
      again = !signal.aborted && (await step());
      box.textContent = "";
    } catch (error) {
      box.textContent = error.message;
      again = !error.status || error.status >= 500;
    }
  }
}

export async function jobsPage({ signal }) {
  const [{ items, next }, box] = [await api("v1/jobs"), alertBox()];
  if (!items.length) return [h("h1", {}, "Jobs"), section("No jobs yet", note("Each fit and each selection shows here while it runs."), h("div.row", {}, h("a.button.primary", { href: "#/data" }, "Upload a table")))];
  const cells = new Map(items.map((job) => [job.id, h("span", {}, statusOf(job))]));
  if (items.some((job) => !job.ended_at)) {
    repeat(signal, 1000, box, async () => {
      const now = (await api("v1/jobs")).items.filter(({ id }) => cells.has(id));
      for (const job of now) fill(cells.get(job.id), statusOf(job));
      return now.some((job) => !job.ended_at);
    });
  }
  const rows = items.map((job) => [h("a", { href: path`#/jobs/${job.id}` }, titleOf(job)), cells.get(job.id), moment(job.created_at)]);
  return [h("h1", {}, "Jobs"), box, h("section", {}, table("Jobs", ["Job", "Status", "Started"], rows), next && note("These are the newest."))];
}

export async function jobPage({ signal, refresh }, id) {
  const job = await api(path`v1/jobs/${id}`);
  const heading = h("h1", {}, titleOf(job));
  if (job.status === "succeeded") {
    if (job.kind === "select") return [heading, warnings(job.result.warnings), selectionReport(job.result)];
    if (job.kind === "evaluate") return [heading, warnings(job.result.warnings), evaluationReport(job.result)];
    location.replace(path`#/models/${job.model}/${job.result.version}`);
    return heading;
  }
  if (job.ended_at) {
    const cause = job.error ? h("p.error", { role: "alert" }, job.error.detail) : note("It was cancelled, and has left nothing behind.");
    return [heading, h("section", {}, h("p", {}, statusOf(job)), cause, h("div.row", {}, h("button", { onclick: () => history.back() }, "Go back")))];
  }
  const [box, status, bar] = [alertBox(), h("p", { role: "status" }, statusOf(job)), h("progress", { max: 1, "aria-label": "Progress" })];
  repeat(signal, 250, box, async () => {
    const now = await api(path`v1/jobs/${id}`);
    fill(status, statusOf(now));
    if (now.progress) bar.value = now.progress;
    if (now.ended_at && !signal.aborted) refresh();
    return !now.ended_at;
  });
  const cancel = actionButton("Cancel", box, () => api(path`v1/jobs/${id}/cancel`, { method: "POST" }));
  return [heading, h("section", {}, status, bar, note("It goes on if you leave this page."), box, h("div.row", {}, cancel))];
}
