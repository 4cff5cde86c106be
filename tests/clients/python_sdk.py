"""The main job through the generated Python client. The arguments are a URL and a file."""

import sys
import time
from pathlib import Path

from fitserve_client import AuthenticatedClient, models
from fitserve_client.api.datasets import upload_dataset
from fitserve_client.api.jobs import fit, get_job, select
from fitserve_client.api.predictions import predict, transform
from fitserve_client.types import File

client = AuthenticatedClient(sys.argv[1], "the-key", httpx_args={"trust_env": False})
with Path(sys.argv[2]).open("rb") as file:
    dataset = upload_dataset.sync(client=client, body=File(file), filename="fruit.csv")
data = {"dataset": dataset.id, "target": "fruit"}
steps = [
    models.StandardScaler(type_="StandardScaler"),
    models.SVC(type_="SVC", params=models.SVCParams(c=2, kernel="rbf")),
]
pipeline = models.Pipeline(type_="Pipeline", params=models.PipelineParams(steps=steps))
job = fit.sync("python", client=client, body=models.FitRequest(estimator=pipeline, **data), wait=0)
while job.status in ("queued", "running"):
    time.sleep(0.05)
    job = get_job.sync(job.id, client=client)
assert isinstance(job.result, models.Version), job

row = [[98, 5.5, 7]]
reply = predict.sync("python", client=client, body=models.PredictRequest(x=row))
assert reply.predictions == ["lemon"], reply

selector = models.SelectKBest(type_="SelectKBest", params=models.SelectKBestParams(k=1))
request = models.SelectRequest(selector=selector, save_as="python-columns", **data)
chosen = select.sync(client=client, body=request, wait=170)
reply = transform.sync("python-columns", client=client, body=models.TransformRequest(x=row))
assert (reply.columns, len(reply.x[0])) == (chosen.selected, 1), reply

problem = predict.sync("absent", client=client, body=models.PredictRequest(x=row))
assert (type(problem), problem.code) == (models.Problem, "not_found"), problem
print("done")
