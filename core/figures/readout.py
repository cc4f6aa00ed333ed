"""Explore's live panels, as one piece of HTML: a browser draws it far sooner than it would charts."""

import math
from collections.abc import Sequence
from typing import Any

from ..examine import Prediction, Result, Sweep
from ..shifts import SHIFTS
from .style import TEMPLATES, percent
from .tiles import class_tiles, data_url, main_tiles, to_picture

UNUSUAL = 95  # The percentile of clean images from which a part is called high.


def readout_html(result: Result, sweep: Sweep, pinned: Result | None = None, recent: Sequence[Result] = ()) -> str:
    # Maps share a scale only where they mean the same.
    alike = pinned is not None and _kind_of_maps(pinned) == _kind_of_maps(result)
    return TEMPLATES.get_template("readout.html").render(
        result=result,
        noun="digits" if result.model.card["data"] == "mnist" else "images",
        sentence=sentence(result),
        rows=_probability_rows(result.prediction),
        tiles=main_tiles(result, *([pinned] if pinned and alike else [])),
        class_tiles=class_tiles(result),
        curve=_curve(result, sweep),
        pinned=pinned,
        pinned_tiles=main_tiles(pinned, *([result] if alike else [])) if pinned else [],
        recent=recent,
        data_url=data_url,
        to_picture=to_picture,
    )


def sentence(result: Result) -> str:
    """What the numbers mean, in plain words."""
    prediction = result.prediction
    aleatoric, epistemic = (prediction.parts[name].percentile for name in ("aleatoric", "epistemic"))
    if result.settings.measure == "thesis":
        meaning = "; this measure is for reproducing the thesis only, as its two parts do not mean what their names say"
    elif aleatoric is None or epistemic is None:
        meaning = ", but one draw cannot disagree with itself, so epistemic uncertainty is not estimable"
    else:
        meaning = {
            (False, False): ", and both uncertainties are in the usual range of clean images",
            (True, False): ", but each draw hesitates between classes (aleatoric): the picture looks ambiguous",
            (False, True): ", but its draws disagree with each other (epistemic): the picture looks unfamiliar",
            (True, True): ", but each draw hesitates (aleatoric) and the draws disagree (epistemic) more than on "
            "almost any clean image",
        }[aleatoric >= UNUSUAL, epistemic >= UNUSUAL]
    return f"The model says {prediction.label} at {percent(prediction.confidence)}{meaning}."


def _kind_of_maps(result: Result) -> tuple[str, str, str]:
    return result.model.name, result.settings.rule, result.settings.measure


def _probability_rows(prediction: Prediction) -> list[dict[str, Any]]:
    """A class's draws are the dots of one SVG path, 100 wide, spread downwards so that equal ones show."""
    return [
        {
            "name": name,
            "mean": sum(draws) / len(draws),
            "dots": "".join(f"M{100 * p:.2f} {2 + 6 * (t + 0.5) / len(draws):.1f}h0" for t, p in enumerate(draws)),
        }
        for name, draws in zip(prediction.classes, prediction.probs.T.tolist(), strict=True)
    ]


def _curve(result: Result, sweep: Sweep) -> dict[str, Any]:
    """Coordinates in a 100×100 box."""
    parts = {name: values for name, values in sweep.parts.items() if not math.isnan(values[0])}
    now = {name: result.prediction.parts[name].value or 0.0 for name in parts}
    highest = max((max(*values, now[name]) for name, values in parts.items()), default=0.0) or 1.0
    step = 10 ** math.floor(math.log10(highest))
    top, last = math.ceil(highest / step) * step, sweep.levels[-1]

    def point(level: float, value: float) -> str:
        return f"{100 * level / last:.2f} {100 - 100 * value / top:.2f}"

    level = getattr(result.settings, sweep.field)
    return {
        "shift": SHIFTS[sweep.shift],
        "top": top,
        "last": last,
        "x": 100 * level / last,
        "lines": {name: "M" + "L".join(map(point, sweep.levels, values)) for name, values in parts.items()},
        "dots": {name: f"M{point(level, value)}h0" for name, value in now.items()},
    }
