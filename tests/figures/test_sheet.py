import unicodedata

import torch

from core.figures.sheet import check_png


def drawn(label):
    return check_png(torch.zeros(1, 1, 8, 8), [f"{label}\npredicted"])


def test_accents_greek_and_cyrillic_are_letters_and_not_boxes():
    box, letters = "\U0010ffff", "öéłğőạαΩжЯї"
    assert len({drawn(letter) for letter in box + letters}) == 1 + len(letters)
    assert drawn(unicodedata.normalize("NFD", "Möwe")) == drawn("Möwe")
