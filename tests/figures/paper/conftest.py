import pytest
import torch

from core import load_model
from core.figures.paper.result import Comparison
from core.study.comparison.judging import judge_runs
from core.study.comparison.of_studies import compare_studies
from core.study.comparison.result import Settings
from core.study.comparison.runs import Run
from core.study.planning import make_plan
from core.study.run import run_study

AWKWARD = ["_a_b 5% R&D $x$ #1", "[x]{y}~^\\|<b>`--", '*é β "中" \x1b', "=1+1"]


def made_up(seed):
    """A run of 60 images with every column of the default table."""
    generator = torch.Generator().manual_seed(seed)

    def record(offset=0):
        doubt, luck = torch.rand(2, 60, generator=generator, dtype=torch.float64)
        parts = {"variance_total": doubt, "variance_epistemic": doubt + offset}
        return parts | {"confidence": 1 - doubt / 2, "accuracy": (luck > doubt / 2).double(), "nll": doubt}

    return Run(record(), {"far": record(0.5)}, {"near": record(0.2)}, [record(0.1)])


@pytest.fixture(scope="package")
def named():
    """Gives a comparison of methods with these names, each with two seeds."""

    def named(names, **more):
        runs = {name: [made_up(2 * place), made_up(2 * place + 1)] for place, name in enumerate(names)}
        settings = Settings("my_<i>set", 60, {"far_$": 60}, {"near%": 60}, seeds=[0, 1])
        return Comparison.of(judge_runs(runs, settings, **more))

    return named


@pytest.fixture(scope="package")
def awkward(named):
    return named(AWKWARD, failures={"<u>bad_": "<u>bad_ gives NaN."}, notes=["=1+1: it saw <s>100% of it."])


@pytest.fixture(scope="package")
def studied():
    models = {name: load_model(f"mnist-{name}", "cpu") for name in ("laplace", "point")}
    plans = {name: make_plan(each, "mnist-sample", quick=True, shifts=["gaussian"]) for name, each in models.items()}
    return Comparison.of(compare_studies({name: run_study(models[name], plan, None) for name, plan in plans.items()}))
