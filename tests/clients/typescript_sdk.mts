// The main job through the generated TypeScript client. The arguments are a URL and a file.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { client } from "../../sdk/typescript/client.gen";
import { fit, getJob, predict, select, transform, uploadDataset, type EstimatorSpec, type Job } from "../../sdk/typescript";

client.setConfig({ baseUrl: process.argv[2], auth: "the-key" });
const strictly = { throwOnError: true } as const;

const body = new Blob([readFileSync(process.argv[3], "utf8")]);
const dataset = (await uploadDataset({ body, query: { filename: "fruit.csv" }, ...strictly })).data;
const data = { dataset: dataset.id, target: "fruit" };
const estimator: EstimatorSpec = {
  type: "Pipeline",
  params: { steps: [{ type: "StandardScaler" }, { type: "SVC", params: { C: 2, kernel: "rbf" } }] },
};
// @ts-expect-error: a parameter's values are typed
const wrong: EstimatorSpec = { type: "SVC", params: { kernel: "round" } };

let job = (await fit({ path: { name: "ts" }, query: { wait: 0 }, body: { estimator, ...data }, ...strictly })).data as Job;
while (!job.ended_at) {
  await new Promise((resolve) => setTimeout(resolve, 50));
  job = (await getJob({ path: { id: job.id }, ...strictly })).data;
}
assert.equal(job.status, "succeeded");

const X = [{ grams: 98, width_cm: 5.5, sugar_brix: 7 }];
assert.deepEqual((await predict({ path: { ref: "ts" }, body: { X }, ...strictly })).data.predictions, ["lemon"]);

const selection = { selector: { type: "SelectKBest", params: { k: 1 } }, save_as: "ts-columns", ...data } as const;
const chosen = (await select({ body: selection, query: { wait: 170 }, ...strictly })).data;
assert.ok("selected" in chosen);
assert.deepEqual((await transform({ path: { ref: "ts-columns" }, body: { X }, ...strictly })).data.columns, chosen.selected);

const { error } = await fit({ path: { name: "ts" }, body: { estimator: wrong, ...data } });
assert.equal(error?.code, "invalid_parameter");
console.log("done");
