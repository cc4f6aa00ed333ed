"""A study is reused only for the network that made it."""

import json
import time

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn

from core import DoubtscopeError, audit, load_dataset, wrap
from core.methods.opening import open_model
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import check_free, open_study
from pages.widgets.hypotheses import background_studies as jobs
from pages.widgets.shared.study_folders import own_folder

SMALL = {"images": 30, "draws": 3, "shifts": ["gaussian"], "quick": True}
SWAPPED = [0, 1, 2, 3, 4, 5, 6, 7, 9, 8]


class Net(nn.Module):
    """Classes 8 and 9 are never predicted. Nothing but its answers shows `before`, `after` and `rate`."""

    def __init__(self, before=lambda x: x, after=lambda x: x, rate=0.2, offset=0.0):
        super().__init__()
        self.before, self.after, self.rate = before, after, rate
        self.weight = nn.Parameter(torch.randn(10, 1024, generator=torch.Generator().manual_seed(0)) / 10)
        self.register_buffer("bias", torch.tensor([offset, 0, 0, 0, 0, 0, 0, 0, -30, -31]))
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, images):
        self.calls += 1
        features = F.dropout(self.before(images).flatten(1), self.rate, self.training)
        return self.after(F.linear(features, self.weight, self.bias))


def unseeded(sigma=0.5, then=lambda x: x, seed=0):
    generator = np.random.default_rng(seed)
    return Net(after=lambda x: then(x + torch.tensor(generator.normal(0, sigma, x.shape)).float()), rate=0)


def planned(module, **options):
    model = wrap(module, (1, 32, 32), device="cpu", **options)
    return model, make_plan(model, "mnist-sample", foreign=[], **SMALL)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cut_short(study):
    (study.folder / "results.json.gz").unlink()
    (study.folder / f"conditions/{study.plan.conditions[-1].key}.safetensors").unlink()


CHANGES = {
    "class order": lambda: planned(Net(after=lambda x: x.flip(1))),
    "two rare classes": lambda: planned(Net(after=lambda x: x[:, SWAPPED])),
    "temperature": lambda: planned(Net(after=lambda x: x / 1.01)),
    "buffer": lambda: planned(Net(offset=0.01)),
    "dropout rate": lambda: planned(Net(rate=0.21)),
    "preprocessing": lambda: planned(Net(), preprocess=lambda x: x.flip(3)),
    "only dark images": lambda: planned(Net(lambda x: x + 0.1 * (x.mean((1, 2, 3), keepdim=True) < 0.1))),
    "only pure white": lambda: planned(Net(lambda x: x.masked_fill(x == 1, 0.9))),
}


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_network_never_gets_the_old_study(change, finished, tmp_path):
    study = run_study(*planned(Net()), tmp_path)
    if not finished:
        cut_short(study)
    before, (model, plan) = snapshot(tmp_path), change()
    assert own_folder(plan) != own_folder(study.plan)
    with pytest.raises(DoubtscopeError, match="holds another study"):
        run_study(model, plan, tmp_path)
    with pytest.raises(DoubtscopeError, match="planned"):  # As when the app resumes the stored plan.
        run_study(model, study.plan, tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("rounding", [0, 1e-6])
def test_an_unchanged_network_resumes_even_if_it_rounds_differently(rounding, tmp_path):
    study = run_study(*planned(Net()), tmp_path)
    cut_short(study)
    kept = snapshot(tmp_path)
    model, plan = planned(Net(after=lambda x: x * (1 + rounding * (1e4 * x).sin())))
    assert (plan.id == study.plan.id) == (not rounding)
    assert run_study(model, plan, tmp_path).is_finished
    assert kept.items() < snapshot(tmp_path).items()


def test_an_unseeded_network_is_known_by_the_distribution_of_its_answers(tmp_path):
    cut_short(run_study(*planned(unseeded()), tmp_path))
    for other in (unseeded(then=lambda x: x[:, SWAPPED], seed=1), unseeded(1.0, seed=2), unseeded(then=torch.neg)):
        with pytest.raises(DoubtscopeError, match="what the network answers"):
            check_free(tmp_path, planned(other)[1])
    assert run_study(*planned(unseeded(seed=3)), tmp_path).is_finished


def test_other_class_names_are_another_study(tmp_path):
    data = load_dataset("mnist-sample")
    np.savez(tmp_path / "set.npz", images=data.pixels[:30], labels=data.labels[:30].numpy())

    def audited(names):
        model = wrap(Net(), (1, 32, 32), classes=names, device="cpu")
        return audit(model, tmp_path / "set.npz", tmp_path / "out", skip_check=True, say=str, **SMALL)

    assert audited(list("abcdefghij")).plan.id == audited(list("abcdefghij")).plan.id
    with pytest.raises(DoubtscopeError, match="class names"):
        audited(list("abcdefghji"))


def test_an_older_study_of_a_network_opens_but_is_not_continued(tmp_path):
    model, plan = planned(Net())
    run_study(model, plan, tmp_path)
    header = json.loads((tmp_path / "study.json").read_text())
    del header["plan"]["answers"]
    (tmp_path / "study.json").write_text(json.dumps(header | {"format_version": 2}))
    older = open_study(tmp_path)
    assert older.rows("verdicts")
    with pytest.raises(DoubtscopeError, match="no record"):
        run_study(model, plan, tmp_path)
    with pytest.raises(DoubtscopeError, match="planned"):
        run_study(model, older.plan, tmp_path)


def test_conditions_with_and_without_the_old_softmax_column_resume_alike(model, tmp_path):
    plan = make_plan(model, "mnist-sample", **SMALL)
    whole = run_study(model, plan, tmp_path)
    expected, clean = whole.results, tmp_path / "conditions/fixed_clean_0.safetensors"
    cut_short(whole)
    save_file({name: each.clone() for name, each in load_file(clean).items()} | {"softmax": torch.zeros(30)}, clean)
    assert run_study(model, plan, tmp_path).results == expected


FILE = """
import torch

class Net(torch.nn.Linear):
    def forward(self, images):
        return super().forward({}.flatten(1))

def build():
    return Net(1024, 10)
"""


def test_the_background_process_refuses_a_file_that_changed_after_planning(own_folders):
    path = own_folders / "net.py"
    path.write_text(FILE.format("images"))
    source = jobs.Source(f"{path}:build", (1, 32, 32))
    plan = make_plan(open_model(source.model, "cpu", source.size), "mnist-sample", foreign=[], **SMALL)

    def outcome(images):
        path.write_text(FILE.format(images))
        jobs.start(plan, source)
        study, deadline = open_study(own_folder(plan)), time.monotonic() + 120
        while jobs.progress(study).running and time.monotonic() < deadline:
            time.sleep(0.05)
        return jobs.progress(study)

    changed = outcome("images.masked_fill(images == 0, 0.1)")
    assert (changed.done, "no longer answers" in changed.error) == (0, True)
    assert outcome("images").done == len(plan.conditions)
