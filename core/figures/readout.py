"""Explore's live panels, as one piece of HTML: a browser draws it far sooner than it would charts."""

import math
from collections.abc import Sequence
from typing import Any

from ..analysis.matching import reads_digits
from ..analysis.results import Clouds, Point, Prediction, Result, Sweep
from ..analysis.settings import default_draws
from ..attribution import HEATMAPS
from ..attribution.maps import why_no_gradients
from ..data.shifts import SHIFTS
from ..measures.thresholds import ADVICE
from ..model import Relevant, draws_given
from .plane import plane
from .questions import map_score, score_source
from .style import TEMPLATES, percent
from .tiles import data_url, main_tiles, to_picture


def readout_html(
    result: Result,
    sweep: Sweep | None,
    clouds: Clouds,
    trail: Sequence[Point] = (),
    pinned: Result | None = None,
    recent: Sequence[Result] = (),
) -> str:
    # Maps share a scale only where they mean the same.
    alike = pinned is not None and _kind_of_maps(pinned) == _kind_of_maps(result)
    return TEMPLATES.get_template("readout.html").render(
        result=result,
        noun="digits" if reads_digits(result.model) else "images",
        draws=draws_text(result),
        sentence=sentence(result),
        thresholds=result.model.card.yardstick,
        rows=_probability_rows(result.prediction),
        tiles=main_tiles(result, *([pinned] if pinned and alike else [])),
        methods=HEATMAPS,
        has_gradients=not why_no_gradients(result.model),
        has_lrp=isinstance(result.model, Relevant),
        map_score=map_score,
        score_source=score_source,
        curve=_curve(result, sweep) if sweep else None,
        other_draws=len(result.prediction.probs) != draws_given(result.model, default_draws(result.model)),
        plane=plane(result, clouds, trail),
        pinned=pinned,
        pinned_tiles=main_tiles(pinned, *([result] if alike else [])) if pinned else [],
        recent=recent,
        data_url=data_url,
        to_picture=to_picture,
    )


def draws_text(result: Result) -> str:
    draws, members = len(result.prediction.probs), result.model.members
    if draws == members:
        return "one network" if members == 1 else f"all {members} stored networks"
    return f"{draws} of {members} stored networks" if members else "1 draw" if draws == 1 else f"{draws} draws"


def sentence(result: Result) -> str:
    """What the numbers mean, in plain words."""
    prediction = result.prediction
    meaning = {
        "sure": f", and {ADVICE['sure']}",
        "ambiguous": f", but each draw hesitates between classes (aleatoric): {ADVICE['ambiguous']}",
        "unfamiliar": f", but its draws disagree with each other (epistemic): {ADVICE['unfamiliar']}",
    }.get(prediction.reading or "", "")
    if len(prediction.probs) == 1:
        meaning += ". One draw cannot disagree with itself, so epistemic uncertainty is not estimable"
    if result.settings.measure == "thesis":
        meaning += ". The thesis measure is for reproduction only: its parts do not mean what their names say"
    return f"The model says {prediction.label} at {percent(prediction.confidence)}{meaning}."


def _kind_of_maps(result: Result) -> tuple[str, ...]:
    return result.model.fingerprint, result.settings.method, result.settings.rule, result.settings.measure


def _probability_rows(prediction: Prediction) -> list[dict[str, Any]]:
    """A class's draws are the dots of one SVG path, 100 wide, spread downwards so that equal ones show."""
    shown, top = prediction.shown, prediction.index
    return [
        {
            "name": prediction.classes[index],
            "top": index == top,
            "mean": sum(draws) / len(draws),
            "dots": "".join(f"M{100 * p:.2f} {2 + 6 * (t + 0.5) / len(draws):.1f}h0" for t, p in enumerate(draws)),
        }
        for index, draws in zip(shown, prediction.probs.T[shown].tolist(), strict=True)
    ]


def _curve(result: Result, sweep: Sweep) -> dict[str, Any]:
    """Lay out the sweep's curves as SVG paths in a 100×100 box."""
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
