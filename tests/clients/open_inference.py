"""Triton's and KServe's own clients, on the models `fruit` and `numbers`. The argument is a URL."""

import asyncio
import sys

import numpy as np
import tritonclient.http as triton
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from tritonclient.utils import InferenceServerException

URL, KEY = sys.argv[1], {"Authorization": "Bearer the-key"}  # the clients change what they get
X = np.array([[98, 5.5, 7], [170, 7.6, 13]], np.float32)


def with_triton():
    client = triton.InferenceServerClient(URL.removeprefix("http://"))
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("fruit", "1", headers=dict(KEY))
    assert not client.is_model_ready("absent", headers=dict(KEY))
    assert "binary_tensor_data" in client.get_server_metadata(headers=dict(KEY))["extensions"]
    names = [own["name"] for own in client.get_model_metadata("fruit", headers=dict(KEY))["inputs"]]
    for binary in (True, False):
        matrix = triton.InferInput("any", X.shape, "FP32").set_data_from_numpy(X, binary)
        columns = [
            triton.InferInput(name, [2], "FP32").set_data_from_numpy(X[:, j].copy(), binary)
            for j, name in enumerate(names)
        ]
        wanted = [
            triton.InferRequestedOutput(name, binary) for name in ("predict", "predict_proba")
        ]
        for inputs in ([matrix], columns[::-1]):
            reply = client.infer("fruit", inputs, "1", wanted, request_id="7", headers=dict(KEY))
            labels = reply.as_numpy("predict")
            assert labels.astype(str).tolist() == [["lemon"], ["apple"]], labels
            assert reply.as_numpy("predict_proba").argmax(axis=1).tolist() == [1, 0]
            assert reply.get_response()["id"] == "7"
        assert client.infer("numbers", [matrix], headers=dict(KEY)).as_numpy(
            "predict"
        ).tolist() == [
            [1],
            [0],
        ]
    try:
        client.infer("fruit", columns[:2], headers=dict(KEY))
    except InferenceServerException as error:
        message = error.message()
    assert "sugar_brix" in message


async def with_kserve():
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await client.is_server_live(URL) is True
    assert await client.is_server_ready(URL) is True
    assert await client.is_model_ready(URL, "fruit", headers=dict(KEY)) is True
    for binary in (True, False):
        matrix = InferInput("input-0", list(X.shape), "FP32")
        matrix.set_data_from_numpy(X, binary_data=binary)
        for name, expected in (("numbers", [["1"], ["0"]]), ("fruit", [["lemon"], ["apple"]])):
            request = InferRequest(name, [matrix], "9", parameters={"binary_data_output": binary})
            reply = await client.infer(URL, request, name, headers=dict(KEY))
            assert (reply.id, reply.outputs[0].as_numpy().astype(str).tolist()) == ("9", expected)
    await client.close()


with_triton()
asyncio.run(with_kserve())
print("done")
