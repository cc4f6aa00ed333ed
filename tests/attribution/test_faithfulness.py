import pytest
import torch

from core import decompose, shift
from core.analysis.settings import Settings
from core.attribution import HEATMAPS
from core.attribution.blur import blur_blamed, blurred
from core.attribution.faithfulness import BASELINES, blur_test, measured
from core.attribution.maps import uncertainty_maps
from scripts.measure_maps import sanity
from scripts.patch_test import paste_patches, patch_test


def test_exactly_the_most_blamed_pixels_are_blurred(photos):
    blame = torch.arange(1024.0).view(1, 32, 32)
    none, some = blur_blamed(photos[0], blame, torch.tensor([0, 0.05]))[0].flatten(2)
    assert none.equal(photos[0].flatten(1))
    assert some.equal(torch.cat([none[:, :-51], blurred(photos[0]).flatten(1)[:, -51:]], dim=1))


def test_the_blur_test_equals_a_plain_loop(model, digits):
    image = shift(digits[3], "gaussian", 0.5)
    blame = torch.rand(32, 32, generator=torch.Generator().manual_seed(0))
    totals = []
    for count in (0, 5, 10, 15, 20):
        chosen = blame > blame.flatten().sort(descending=True).values[count]
        totals.append(float(decompose(model.predict(torch.where(chosen, blurred(image), image))).total))
    drops = blur_test(model, image, blame[None], "total", 15, 0, "variance")
    assert float(drops[0, 4]) == pytest.approx(1 - min(totals) / totals[0], abs=1e-5)


def test_the_patch_test_by_hand(photos):
    patched, corners = paste_patches(photos, 0)
    assert float(patch_test((patched[0] != photos[0]).any(0)[None].float(), corners[0])) == 1
    blame = torch.zeros(1, 32, 32)
    blame[0, 2:12, 8:18] = 1
    assert float(patch_test(blame, torch.tensor([3, 2]))) == pytest.approx(50 / 150)
    assert float(patch_test(blame, torch.tensor([20, 20]))) == 0


def test_maps_change_when_the_weights_are_randomised(colour_model, photos, monkeypatch):
    monkeypatch.setattr("scripts.measure_maps.SANITY", 3)
    *maps, random, brightness = sanity(colour_model, photos, list(HEATMAPS))
    assert max(maps) < 0.8
    assert random == brightness == 1  # These never look at the weights.


def test_the_default_map_beats_the_plain_gradient_on_images_that_no_figure_used(model, digits):
    chosen = digits[decompose(model.predict(digits)).total.topk(15).indices]
    drops = []
    for image in chosen:
        maps = [uncertainty_maps(model, image, 15, 0, name, "variance")[2] for name in (Settings.method, "gradient")]
        drops.append(blur_test(model, image, torch.stack(maps), "total", 15, 0, "variance")[:, -1])
    ours, baseline = torch.stack(drops).median(0).values
    assert ours > 1.5 * baseline


@pytest.mark.parametrize("data", ["mnist", "cifar10"])
def test_every_map_has_a_stored_score_and_the_default_has_the_best(data):
    for part in ("aleatoric", "epistemic", "total"):
        scores = measured(data, part)
        assert scores.keys() == {*HEATMAPS, *BASELINES}
        assert max(scores, key=lambda name: scores[name]["blur 5%"][0]) == Settings.method
