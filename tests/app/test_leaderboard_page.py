from dataclasses import replace

from core.methods.model_files import save_model
from tests.app.test_pages import opened


def test_a_model_with_a_held_out_class_is_named_and_not_ranked(model, own_folders):
    card = replace(model.card, lineage=replace(model.card.lineage, held_out=["seven"]))
    save_model(replace(model, card=card), own_folders / "home/models/fewer.safetensors")
    captions = [each.value for each in opened("pages/compare.py", tab="Leaderboard").caption]
    assert ["not ranked" in each for each in captions if "fewer" in each] == [True]
