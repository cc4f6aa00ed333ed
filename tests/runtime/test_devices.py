"""The CUDA tests compare with the CPU."""

from dataclasses import replace

import pytest
import torch
from scipy.stats import ks_2samp

from core import DoubtscopeError, decompose, explain, load_model, shift
from core.analysis.one_image import examine, sweep
from core.analysis.settings import Settings
from core.backbones.lenet.lrp import RULES
from core.data.shifts import NOISES, SHIFTS
from core.figures.readout import readout_html
from core.figures.sheet import sheet_png
from core.measures import MEASURES
from core.runtime import devices
from core.runtime.devices import pick_device
from core.study.planning import make_plan
from core.study.run import run_study

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize(
    ("has_cuda", "has_mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_auto_prefers_cuda_then_mps(monkeypatch, has_cuda, has_mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    monkeypatch.setattr(devices, "why_unusable", lambda device: None)
    assert pick_device("auto").type == expected


@pytest.mark.parametrize(("broken", "expected"), [({"cuda"}, "cuda:1"), ({"cuda", "cuda:1"}, "cpu")])
def test_a_gpu_that_torch_reports_but_cannot_use_is_passed_over_or_refused(monkeypatch, broken, expected):
    def ones(*shape, dtype, device):
        if str(device) in {*broken, "cuda:0"}:
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider this.")
        return torch.zeros(shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", ones)
    assert str(pick_device("auto")) == expected
    with pytest.raises(DoubtscopeError, match=r"cannot use cuda:0 here \(CUDA error: no kernel image is available\)"):
        pick_device("cuda:0")


@pytest.mark.parametrize("name", ["tpu", "cuda:63", ""])
def test_a_missing_device_is_refused(name):
    with pytest.raises(DoubtscopeError):
        pick_device(name)


@pytest.fixture(params=["mnist-variational", "cifar10-thesis"])
def pair(request):
    return load_model(request.param, "cpu"), load_model(request.param, "cuda")


@cuda
def test_fixed_sampling_and_measures_agree(pair, digits):
    images = shift(digits, "gaussian", 0.4)
    before = torch.backends.cudnn.conv.fp32_precision
    for batch in (images, images[:1]):
        expected, probs = (model.predict(batch) for model in pair)
        assert probs.is_cuda
        torch.testing.assert_close(probs.cpu(), expected, atol=2e-5, rtol=0)  # TF32 would be off by 1e-3.
    assert torch.backends.cudnn.conv.fp32_precision == before
    for measure in MEASURES:
        for got, want in zip(decompose(probs, measure), decompose(expected, measure), strict=True):
            assert got.is_cuda
            torch.testing.assert_close(got.cpu(), want, atol=1e-5, rtol=1e-3)


@cuda
def test_random_sampling_repeats_and_has_the_cpu_distribution(pair, photos):
    copies = photos[1].expand(200, -1, -1, -1)
    expected, probs = (model.predict(copies, sampling="random").cpu() for model in pair)
    assert min(ks_2samp(probs[..., k].flatten(), expected[..., k].flatten()).pvalue for k in range(10)) > 1e-4
    torch.testing.assert_close(replace(pair[1], memory_budget=1).predict(copies, sampling="random").cpu(), probs)
    torch.testing.assert_close(pair[1].predict(photos[1], sampling="random", start=77).cpu(), probs[:, 77:78])


@cuda
@pytest.mark.parametrize("rule", RULES)
def test_lrp_agrees(pair, photos, rule):
    expected, maps = (explain(model, photos[1], rule=rule) for model in pair)
    for got, want in zip(maps, expected, strict=True):
        assert got.is_cuda
        assert (got.cpu() - want).norm() / want.norm() < 5e-3


@cuda
@pytest.mark.parametrize("name", SHIFTS)
def test_shifts_agree(photos, name):
    level = SHIFTS[name].levels[2]
    torch.testing.assert_close(shift(photos.cuda(), name, level).cpu(), shift(photos, name, level))


@cuda
def test_memory_stays_near_the_budget(digits):
    model, images = load_model("mnist-variational", "cuda", memory_budget=2**27), digits.repeat(5, 1, 1, 1)
    for sampling in ("fixed", "random"):
        model.predict(images[:8], sampling=sampling)
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        model.predict(images, sampling=sampling)
        assert torch.cuda.max_memory_allocated() - held < 2 * 2**27


@cuda
def test_explores_result_is_drawn_from_the_gpu(pair, photos):
    settings = Settings(gaussian=0.2, box=9)
    expected, result = (examine(model, photos[1], settings) for model in pair)
    assert result.prediction.confidence == pytest.approx(expected.prediction.confidence, abs=1e-4)
    assert expected.prediction.label in readout_html(result, sweep(pair[1], photos[1], settings, "box"), {})
    assert sheet_png(result).startswith(b"\x89PNG")


@cuda
def test_a_study_agrees(tmp_path):
    means = []
    for device in ("cpu", "cuda"):
        model = load_model("mnist-thesis", device)
        plan = make_plan(model, "mnist-sample", images=200, shifts=NOISES, samplings=["fixed"])
        study = run_study(model, plan, tmp_path / device)
        means.append([study.mean(condition, "epistemic", "variance")[0] for condition in plan.conditions])
    assert means[1] == pytest.approx(means[0], rel=1e-3)
