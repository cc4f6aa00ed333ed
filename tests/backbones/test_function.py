"""A plain function as a model."""

import json
import random
import threading
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch

from core import DoubtscopeError, audit, train, wrap
from core.measures.probabilities import checked_probabilities
from core.methods.opening import as_model
from core.runtime.digests import code_digest

GENERATOR = torch.Generator().manual_seed(0)
WEIGHTS = torch.randn(4, 36, 3, generator=GENERATOR)
IMAGES = torch.rand(30, 1, 6, 6, generator=GENERATOR)
EXPECTED = (IMAGES.flatten(1) @ WEIGHTS).softmax(2)
DATA = IMAGES, EXPECTED.mean(0).argmax(1)


def of_tensors(images, scale=1.0):
    return (scale * images.flatten(1) @ WEIGHTS).softmax(2)


def of_arrays(images):
    odds = np.exp(images.reshape(len(images), -1) @ WEIGHTS.numpy())
    return odds / odds.sum(2, keepdims=True)


def of_last_channels(images):
    assert images.shape[1:] == (6, 6, 1)
    return of_arrays(images)


def with_gradients(images):
    images.requires_grad_().sum().backward()
    return of_tensors(images * images.grad)


def overwriting(images):
    probs = of_tensors(images)
    images.zero_()
    return probs


class Foreign:
    """An array of another library, such as JAX."""

    def __init__(self, images):
        self.values = of_arrays(np.asarray(images))

    def __array__(self, dtype=None, copy=None):
        return self.values

    @classmethod
    def bound(cls, images):
        return cls(images)


def studied(function, folder, **settings):
    return audit(function, DATA, folder, shifts=["box"], quick=True, skip_check=True, say=str, **settings)


@pytest.mark.parametrize(
    ("function", "taken"),
    [
        (of_tensors, "tensors"),
        (partial(of_tensors, scale=1), "tensors"),
        (overwriting, "tensors"),
        (lambda images: list(of_tensors(images)), "tensors"),
        (lambda images: of_tensors(images).squeeze(), "tensors"),
        (lambda images: of_tensors(images).numpy(), "tensors"),
        (of_arrays, "NumPy arrays"),
        (lambda images: of_arrays(images).tolist(), "NumPy arrays"),
        (Foreign.bound, "NumPy arrays"),
        (with_gradients, "tensors with gradients switched on"),
        (of_last_channels, "NumPy arrays with the channels last"),
    ],
)
def test_a_function_gets_what_it_takes(function, taken):
    model, images = wrap(function, size=(1, 6, 6)), IMAGES.clone()
    assert model.card.recognised == f"Recognised as a function that takes {taken} and gives 4 draws."
    torch.testing.assert_close(model.predict(images).float(), EXPECTED)
    torch.testing.assert_close(model.predict(images[0], draws=2).float(), EXPECTED[:2, :1])
    assert images.equal(IMAGES)


def test_numpy_code_that_would_run_on_a_tensor_gets_an_array():
    def standardising(images):  # A tensor's std divides by N - 1, and an array's by N.
        return of_arrays(np.asarray(images / images.std((1, 2, 3), keepdims=True)))

    expected = of_tensors(IMAGES / IMAGES.std((1, 2, 3), keepdim=True, correction=0))
    torch.testing.assert_close(wrap(standardising).predict(IMAGES), expected)


def test_the_global_generators_are_seeded_and_then_restored():
    def noisy(images):
        return of_tensors(images + torch.rand(()) + np.random.rand() + random.random())

    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    before, model = states(), wrap(noisy, size=(1, 6, 6))
    assert model.predict(IMAGES).equal(model.predict(IMAGES))
    assert not model.predict(IMAGES).equal(model.predict(IMAGES, seed=1))
    assert states() == before


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda probs: probs.log() + 1, "look like logits"),
        (torch.log, "look like log-probabilities"),
        (lambda probs: 0.98 * probs, "sum to 0.98, not to 1"),
        (lambda probs: probs + torch.tensor([2, -2, 0]), "a negative probability"),
        (lambda probs: probs * torch.nan, "NaN for image 0"),
        (lambda probs: probs + torch.inf, "an infinite value"),
        (lambda probs: probs[0, :, 0], r"shape \[3\], not probabilities"),
        (lambda probs: probs[:, :-1], "2 rows.* for 3 images"),
        (lambda probs: probs[:3].transpose(0, 1), "The draws must come first"),
        (lambda probs: probs[: probs.shape[1]], "number of draws from 3 to 2"),
        (lambda probs: torch.eye(probs.shape[1]), "number of classes from 3 to 2"),
        (lambda probs: None, "gives None"),
        (lambda probs: {"probs": probs}, "gives a dict"),
        (lambda probs: [[0.5, 0.5], [1.0]], "rows of one length"),
        (lambda probs: 1 / 0, "failed on tensors .* ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_gets_one_line_that_names_the_function(change, said):
    with pytest.raises(DoubtscopeError, match=f"^mine .*{said}") as caught:
        wrap(lambda images: change(of_tensors(images)), name="mine").predict(IMAGES)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16])
def test_half_precision_is_accepted_and_a_chunk_names_its_image(kind):
    probs = (4 * torch.randn(2, 500, 1000, generator=torch.Generator().manual_seed(1))).softmax(2).to(kind)
    assert checked_probabilities(probs, "half").equal(probs.float())
    probs[1, 7, 3] = torch.nan
    with pytest.raises(DoubtscopeError, match="NaN for image 2,007"):
        checked_probabilities(probs, "half", first=2000)


def test_a_study_takes_all_draws_and_gives_the_functions_own_numbers(tmp_path):
    study = studied(lambda images: of_tensors(images).repeat(5, 1, 1), tmp_path)
    assert (study.plan.draws, study.plan.samplings) == (20, ["fixed"])
    clean = study.record(study.plan.conditions[0])
    spread = EXPECTED.var(0, correction=0).sum(1).sort().values
    torch.testing.assert_close(clean["variance_epistemic"].float().sort().values, spread, atol=0.01, rtol=0)


def test_a_function_that_counts_its_calls_resumes_and_another_is_refused(tmp_path):
    def made(weights):
        calls = 0

        def predict(images):
            nonlocal calls
            calls += 1
            return of_tensors(weights * images)

        return predict

    same = made(torch.ones(()))
    assert studied(same, tmp_path).plan.id == studied(same, tmp_path).plan.id
    with pytest.raises(DoubtscopeError, match="holds another study"):
        studied(made(torch.tensor(1.01)), tmp_path)


def test_code_tells_functions_apart_where_no_answer_does():
    def made(limit):
        return lambda images: of_tensors(images.clamp(max=limit))

    functions = made(2.0), made(3.0), lambda images: of_tensors(images.clamp(min=-1)), made(2.0)
    first, *others, again = (wrap(each, size=(1, 6, 6)).fingerprint for each in functions)
    assert first == again
    assert len({first, *others}) == 3


@pytest.mark.parametrize(
    "source",
    [
        "limit = {}\nf = lambda x: x > limit",
        "limit = np.float32({})\nf = lambda x: [each > limit for each in x]",
        "f = (lambda weights: lambda x: x @ weights)(torch.tensor([1, {}]).bfloat16())",
        "f = (lambda weights: lambda x: x @ weights[0])((np.array([1, {}]),))",
        "def f(x, *, limit={}): return x > limit",
    ],
)
def test_the_data_that_a_function_reads_is_part_of_its_code(source):
    def digest(value):
        exec(source.format(value), names := {"np": np, "torch": torch})
        return code_digest(names["f"])

    assert digest(2) == digest(2) != digest(3)


def test_a_function_may_write_to_a_buffer_of_its_own(tmp_path):
    buffer = torch.zeros(())

    def predict(images):
        buffer.add_(1)
        return of_tensors(images)

    assert studied(predict, tmp_path).is_finished


def test_a_remote_service_that_ignores_the_seed(tmp_path):
    generator, scale = np.random.default_rng(0), [1.0]

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            images = np.array(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            answer = json.dumps(of_arrays(scale[0] * images + generator.normal(0, 0.01, images.shape)).tolist())
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(answer.encode())

    def remote(images):
        connection = HTTPConnection(*server.server_address)
        connection.request("POST", "/", json.dumps(images.tolist()))
        with connection.getresponse() as response:
            return json.load(response)

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            study = studied(remote, tmp_path)
            assert (study.plan.samplings, studied(remote, tmp_path).plan.id) == (["random"], study.plan.id)
            scale[0] = 1.1
            with pytest.raises(DoubtscopeError, match="holds another study"):
                studied(remote, tmp_path)
        finally:
            server.shutdown()


FILE = """
import torch
from core import wrap

net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(36, 3))
def predict(images, scale=1): return net(images).softmax(1)
def build(pretrained=True): return net
def closure(): return predict
def stated(): return wrap(predict, (1, 6, 6), classes="abc")
class Passing:
    def __call__(self, *arguments): return predict(*arguments)
passing = Passing()
"""


@pytest.mark.parametrize("name", ["predict", "closure", "stated", "passing", "build", "net"])
def test_a_file_names_a_function_or_what_builds_one(name, tmp_path):
    (tmp_path / "mine.py").write_text(FILE)
    probs = as_model(f"{tmp_path}/mine.py:{name}").predict(IMAGES, draws=2)
    assert probs.shape == (2 if name in ("build", "net") else 1, 30, 3)


def test_a_function_is_no_start_for_training():
    for start in (of_tensors, wrap(of_tensors)):
        with pytest.raises(DoubtscopeError, match="of_tensors is a function"):
            train(DATA, "laplace", start=start)
