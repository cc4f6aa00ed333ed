import pytest

from benchmarks.shipped import shipped_lenets
from core import load_model
from core.data.shifts import SHIFTS
from core.runtime.folders import SHIPPED_MODELS
from core.study.plan import THESIS_SHIFTS, WEAKEST, base_shift
from core.study.storage import REFERENCES, open_study


@pytest.mark.parametrize("name", [path.stem for path in SHIPPED_MODELS.iterdir()])
def test_a_reference_matches_its_shipped_weights(name, request):
    if not (is_lenet := name in shipped_lenets()):
        request.getfixturevalue("hub")
    study = open_study(REFERENCES / name)
    plan = study.plan
    assert plan.weights == load_model(name).fingerprint, "Run python -m scripts.build_references"
    assert plan.levels == {shift: list(SHIFTS[base_shift(shift)].levels) for shift in plan.levels}
    assert (plan.rule, len(plan.far), len(plan.near)) == (WEAKEST, 2, 1), "Run python -m scripts.build_references"
    assert set(THESIS_SHIFTS) < plan.levels.keys()
    assert set(plan.counts.values()) == {1000 if is_lenet else 300}
    assert not any("sample" in data for data in plan.counts)
    assert len(study.rows("verdicts")) == 7 * 2 * len(study.measures) >= 7 * 2 * 3
    assert sum(path.stat().st_size for path in study.folder.rglob("*")) < 500_000
