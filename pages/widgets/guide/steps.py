"""The text of the Guide's steps, and the views that illustrate them."""

from dataclasses import replace
from typing import Any

from ..shared.view import View

USUAL = View(model="mnist-thesis")
LETTER: dict[str, Any] = {"data": "characters-sample", "image": 1}
SHIRT: dict[str, Any] = {"data": "fashion-mnist-sample", "image": 0}
DROWNED: dict[str, Any] = {"image": 7, "gaussian": 1.0, "poisson": 1.0}
# Each step has a title, its text, and its examples by caption.
STEPS: list[tuple[str, str, dict[str, View]]] = [
    (
        "Ask many networks, not one",
        "A Bayesian network is a crowd of plausible networks. Each *draw* from the crowd answers, and the prediction "
        "is their mean. On a clean digit they are all sure, and of the same thing. Open it and add noise: each dot "
        "beside a class is one draw.",
        {"A clean digit": View()},
    ),
    (
        "Aleatoric: the picture does not say",
        "Hide enough of a digit and no amount of training could tell which it was. Every draw hesitates, and they "
        "all hesitate alike. That doubt is **aleatoric**. A better picture would help; more data would not.",
        {"Mostly hidden": View(box=22, left=6, top=8), "Drowned in noise": View(**DROWNED)},
    ),
    (
        "Epistemic: the model does not know",
        "Show a digit model a letter or a piece of clothing. The picture is perfectly clear, but no digit fits it, so "
        "the draws disagree. That doubt is **epistemic**. More training data would help. Try it on Explore: choose "
        "**Draw**, and write a W.",
        {"A letter": View(**LETTER), "Clothing": View(**SHIRT)},
    ),
    (
        "The catch: most models mix them up",
        "The steps so far used a model that was trained to keep them apart. An ordinary Bayesian network, like the "
        "thesis's here, answers noise and clothing with much the same mixture, so its split cannot tell you what to "
        "do. It also takes about half of all letters for sure digits.",
        {
            "Drowned in noise": replace(USUAL, **DROWNED),
            "Clothing": replace(USUAL, **SHIRT),
            "A letter": replace(USUAL, **LETTER),
        },
    ),
    (
        "Where the doubt comes from",
        "A heatmap blames some pixels for the doubt. Do not take its word: **What if** blurs those pixels, and shows "
        "whether the doubt goes.",
        {"Noisy and masked": View(gaussian=0.3, box=11, left=15, top=4, panel="what-if")},
    ),
]
