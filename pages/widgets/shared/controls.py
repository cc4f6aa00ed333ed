"""Explore's settings."""

from dataclasses import asdict

import streamlit as st

from core.analysis.one_image import OTHER_SHIFTS
from core.attribution.maps import METHODS
from core.backbones.lenet.lrp import RULES
from core.data.catalogue import OWN, SHOWCASE, full_of, sample_of
from core.data.shifts import BOX_COLOURS, PIXEL_NOISES, SHIFTS, levels_for
from core.measures.uncertainty import MEASURES
from core.model import SAMPLINGS, AnyModel, draws_given
from core.runtime.seeds import MAX_SEED

from .frame import plain, toasting
from .models import model_named, model_names, own_data
from .view_state import control, most_draws, shift_changed, suited, update, view


def model_picker() -> AnyModel:
    control(st.selectbox, "Model", "model", model_names(), apply=switch_model)
    model = model_named(view().model)
    if model.card["data"] == OWN:
        st.caption(plain(model.recognised or "Trained on your own images."))
        return model
    aware = model.card["recipe"]["method"] == "shift-aware"
    st.button(
        "Back to the Bayesian LeNet" if aware else "Try the shift-aware model",
        icon=":material/swap_horiz:",
        type="secondary" if aware else "primary",
        width="stretch",
        help=None if aware else "It was trained so that noise moves one uncertainty and foreign data the other.",
        on_click=switch_model,
        args=[f"{full_of(model.card['data'])}-{'variational' if aware else 'shift-aware'}"],
    )
    return model


@toasting
def switch_model(model: str) -> None:
    """A gallery that showed the old model's own images follows to the new model's."""
    old, own = view(), own_data(model_named(model))
    follows = old.model in model_names() and sample_of(old.data) == own_data(model_named(old.model))
    update(**asdict(suited(old, model_named(model))))
    if own and own != sample_of(old.data) and follows:
        update(data=own, image=SHOWCASE.get(own, 0))


def main_controls(model: AnyModel | None = None) -> None:
    """With a model, a control that cannot affect it is disabled."""
    for name in PIXEL_NOISES:
        control(st.slider, f"{SHIFTS[name].title} σ", name, 0.0, 1.0, step=0.05, apply=shift_changed)
    control(st.segmented_control, "Box colour", "colour", list(BOX_COLOURS), required=True, width="stretch")
    if reason := model and model.why_not_fixed:
        _sampling(f"This network has no fixed sampling: {reason}.")
    elif model and draws_given(model, view().draws) == model.members:
        _sampling("Every stored network is used, so random equals fixed.")
    else:
        _sampling()


def study_controls() -> None:
    _sampling()
    _measure()


def _sampling(why_idle: str | None = None) -> None:
    meaning = "Fixed: the same weight draws serve every prediction. Random: each prediction gets draws of its own."
    options = {"required": True, "width": "stretch", "disabled": bool(why_idle), "help": why_idle or meaning}
    control(st.segmented_control, "Sampling", "sampling", SAMPLINGS, **options)  # type: ignore[arg-type]


def _measure() -> None:
    control(st.selectbox, "Measure", "measure", list(MEASURES), format_func=measure_label)


def more_controls(model: AnyModel | None = None) -> None:
    more = st.expander("More", key="more", on_change="rerun")
    if not more.open:
        return
    with more:
        now = view()
        shape = model_named(now.model).input_shape[1:]
        for column, label, field in zip(
            st.columns(3), ("Box side", "Left", "Top"), ("box", "left", "top"), strict=True
        ):
            control(column.number_input, label, field, 0, max(shape))
        draws, seed = st.columns(2)
        members = model.members if model else None
        limit = (
            f"This model stores {members} network{'s' * (members > 1)}, and gives no more draws." if members else None
        )
        control(
            draws.number_input,
            "Draws T",
            "draws",
            1,
            most_draws(model_named(now.model)),
            disabled=members == 1,
            help=limit,
        )
        control(seed.number_input, "Seed", "seed", 0, MAX_SEED)
        _measure()
        why = model.why_no_maps if model else None
        control(st.toggle, "Heatmaps", "heatmaps", disabled=bool(why), help=why)
        control(
            st.selectbox,
            "Uncertainty maps",
            "method",
            list(METHODS),
            format_func=METHODS.get,
            disabled=bool(why),
            help=why,
        )
        control(st.selectbox, "LRP rule", "rule", list(RULES), disabled=bool(why), help=why)
        control(
            st.selectbox,
            "Another shift",
            "other",
            OTHER_SHIFTS,
            format_func=lambda name: SHIFTS[name].title,
            apply=lambda other: update(other=other, level=0.0),
        )
        other = SHIFTS[now.other]
        levels = [float(level) for level in levels_for(now.other, min(shape))]
        control(st.select_slider, f"{other.title}, {other.unit}", "level", levels, format_func="{:g}".format)

        quiet = not (now.gaussian or now.poisson)
        control(
            st.toggle, "Clip noisy pixels to 0..1", "clip", disabled=quiet, help="Add noise first." if quiet else None
        )
        quiet = quiet and not (now.other == "salt-and-pepper" and now.level)
        st.button(
            "New noise",
            on_click=lambda: update(pattern=view().pattern + 1),
            disabled=quiet,
            help="Add noise first." if quiet else None,
        )


def measure_label(measure: str) -> str:
    return "thesis (for reproduction only)" if measure == "thesis" else measure
