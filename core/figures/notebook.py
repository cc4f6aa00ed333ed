"""What a notebook shows of each result. `runtime.showing.drawn` finds these functions by their names.

It is all plain tables and embedded pictures. Nothing depends on a script or a style, which viewers may strip, and text
has no colour of its own, so it follows the theme.
"""

import base64
import math
from typing import Any

from PIL import Image

from ..attribution import HEATMAPS
from ..attribution.maps import Explained
from ..backbones.frozen import HasTrunks
from ..data.catalogue import OWN, TITLES
from ..data.labels import some
from ..model import Adaptable, Model
from ..runtime.errors import DoubtscopeError
from ..study.comparison.result import Comparison
from ..study.current_decision import decision_of
from ..study.decision import sentences
from ..study.guard.guarding import Answers, Guard
from ..study.guard.measuring import effect_row
from ..study.plan import CLEAN, Condition, shift_title
from ..study.storage import Study
from ..study.verdicts import HYPOTHESES, ON_FOREIGN, how_judged
from .paper.tables import table_html
from .style import TEMPLATES, number, percent
from .tiles import data_url, evidence_tiles, part_tile, ramp, to_picture

MEASURE = "variance"
SPLIT = "aleatoric", "epistemic"
LISTED = 10  # So many classes or answers are shown.
PANELS = 3
SIDE = 160  # A heatmap's width in pixels.


def _render(macro: str, *arguments: Any) -> str:
    return str(getattr(TEMPLATES.get_template("notebook.html").module, macro)(*arguments)).strip()


def model_html(model: Model) -> str:
    if isinstance(model, Adaptable) and not model.stated_size():
        return _render("model", model.name, {}, ["It takes its size from the images that it is given."])
    try:
        card = model.card
    except DoubtscopeError as error:  # A user's network first runs here.
        return _render("model", model.name, {}, [str(error)])
    lineage, test = card.lineage, card.figures.get("test")
    trunks = model.trunks.by_role.values() if isinstance(model, HasTrunks) else ()
    facts = {
        "Method": lineage.method,
        "Fitted on": " and ".join(each.origin.description for each in trunks),
        "Data": lineage.method and ("your own" if lineage.data == OWN else TITLES[lineage.data]),
        "Images": f"{'×'.join(map(str, card.input_shape))}, on {model.device}",
        f"{len(card.classes):,} classes": some(card.classes, LISTED),
        "Held out": some(lineage.held_out, LISTED),
        "Draws": f"at most {model.members:,}" if model.members else "any number",
        "Test": test and f"accuracy {test.accuracy:.2%}, NLL {test.nll:.4f}, ECE {test.ece:.4f}",
    }
    caveat = lineage.caveat and f"Read its uncertainty knowing that {lineage.caveat}."
    return _render("model", model.name, facts, [card.recognised, card.yardstick and card.yardstick.statement, caveat])


def study_html(study: Study) -> str:
    plan = study.plan
    about = {"sampling": plan.samplings[0], "measure": MEASURE}
    data = "; ".join(f"{count:,} from {plan.describe(name)}" for name, count in plan.counts.items())
    notes = [f"Images: {data}. Draws: {plan.draws}. Measure: {MEASURE}. The curves have {plan.samplings[0]} sampling."]
    if not study.is_finished:
        notes.insert(0, f"It is {study.state}. The call that began it resumes it.")
    if decision := decision_of(study, **about):
        notes = [*sentences(decision), how_judged(plan) if plan.foreign else "", *notes]
    rows = study.rows("verdicts", **about)
    undecided = [f"{row['hypothesis']}: {row['sentence']}" for row in rows if row["verdict"] == "undecided"]
    warnings = [warning for row in study.rows("diagnoses", **about) for warning in row["warnings"]]
    first = [plan.caveat and f"Read these verdicts knowing that {plan.caveat}.", *undecided, *warnings]
    if plan.quick:
        first.append("This is a quick study, so read its verdicts as a first look.")
    return _render("study", study.title, _verdicts(study), first, _curves(study), notes)


def _verdicts(study: Study) -> list[dict[str, str]]:
    plan = study.plan

    def row(name: str, kind: str | None) -> dict[str, str]:
        cells = {"": name, "Hypothesis": HYPOTHESES[name].claim + (f", on {kind} sets" if kind else "")}
        for sampling in plan.samplings:
            found = {each["hypothesis"]: each["verdict"] for each in study.verdict_rows(sampling, MEASURE, kind)}
            cells[f"{sampling.title()} sampling"] = found[name]
        return cells

    kinds = {name: plan.kinds if len(plan.kinds) > 1 and name in ON_FOREIGN else () for name in HYPOTHESES}
    return [row(name, kind) for name in HYPOTHESES for kind in (None, *kinds[name])] if study.is_finished else []


def _curves(study: Study) -> str:
    """One small picture, of the first few shifts and of the foreign sets."""
    plan, sampling = study.plan, study.plan.samplings[0]

    def mean(condition: Condition, metric: str) -> float | None:
        return (study.mean(condition, metric, MEASURE) or [None])[0]

    def lines(shift: str) -> dict[str, list[tuple[float, float]]]:
        curve = plan.curve(sampling, shift)
        return {
            metric: [(each.level, value) for each in curve if (value := mean(each, metric)) is not None]
            for metric in ("accuracy", *SPLIT)
        }

    def bars(name: str) -> dict[str, float]:
        return {part: value for part in SPLIT if (value := mean(Condition(sampling, name), part)) is not None}

    shifts = [(shift_title(name), max(levels), lines(name)) for name, levels in list(plan.levels.items())[:PANELS]]
    sets = [("Clean images", bars(CLEAN)), *((plan.describe(name), bars(name)) for name in plan.foreign)]
    return "data:image/svg+xml;base64," + base64.b64encode(_render("curves", shifts, sets).encode()).decode()


def comparison_html(result: Comparison) -> str:
    return _render("comparison", result.settings.data, table_html(result))


def maps_html(maps: Explained) -> str:
    assert maps.subject
    name, classes, image, shares, method, measure = maps.subject
    likeliest = shares.argsort(descending=True, stable=True)[:2].tolist()
    evidence = [(f"Evidence for {classes[maps.classes[at]]}", maps.evidence[at].numpy(force=True)) for at in likeliest]
    tiles, under = evidence_tiles(image, evidence), evidence[0][1] if evidence else image.mean(0).numpy(force=True)
    for part in SPLIT:
        tiles.append(part_tile(under, part, method, getattr(maps, part).cpu())._replace(title=part.title()))
    shown = [(tile, _enlarged(tile.picture), data_url(ramp(tile, SIDE))) for tile in tiles]
    note = f"The uncertainty maps are by {HEATMAPS[method].title}, under the {measure} measure."
    return _render("maps", name, SIDE, _enlarged(to_picture(image)), shown, note)


def _enlarged(picture: Image.Image) -> str:
    """A browser would blur the pixels."""
    times = math.ceil(SIDE / picture.width)
    return data_url(picture.resize((times * picture.width, times * picture.height), Image.Resampling.NEAREST))


def guard_html(guard: Guard) -> str:
    rows = [effect_row(effect, guard.promise) for effect in guard.effects]
    return _render("guard", guard.model.name, guard.promise.sentences, rows, guard.rates)


def answers_html(answers: Answers) -> str:
    def row(place: int) -> dict[str, str]:
        probabilities, epistemic = answers.probabilities[place], float(answers.epistemic[place])
        order = probabilities.argsort(descending=True, stable=True)
        return {
            "image": answers.names[place],
            "answer": answers.classes[answers.label[place]],
            "probability": percent(float(probabilities.max())),
            "accepted": "yes" if answers.accepted[place] else "no",
            "plausible": some([answers.classes[index] for index in order[answers.plausible[place, order]]], 4),
            "reading": answers.reading[place],
            "aleatoric": number(float(answers.aleatoric[place])),
            "epistemic": number(None if math.isnan(epistemic) else epistemic),
        }

    more = len(answers.label) - LISTED
    rows = [*map(row, range(len(answers.label))[:LISTED])]
    return _render("answers", answers.summary, rows, f"And {more:,} more." if more > 0 else "")
