"""Explore's settings."""

import streamlit as st

from core.attribution.lrp import RULES
from core.data.catalogue import SHOWCASE, sample_of
from core.examine import OTHER_SHIFTS
from core.lenet import SIDE
from core.model import MAX_DRAWS, SAMPLINGS
from core.model_files import list_models
from core.seeds import MAX_SEED
from core.shifts import BOX_COLOURS, PIXEL_NOISES, SHIFTS
from core.uncertainty import MEASURES

from .shared import model_named, toasting
from .state import control, shift_changed, update, view


def model_picker() -> None:
    control(st.selectbox, "Model", "model", list(list_models()), apply=switch_model)


@toasting
def switch_model(model: str) -> None:
    """A gallery that showed the old model's own images follows to the new model's."""
    old, own = view(), sample_of(model_named(model).card["data"])
    update(model=model)
    if own != sample_of(old.data) == st.session_state.get("own_data"):
        update(data=own, image=SHOWCASE[own])


def main_controls() -> None:
    for name in PIXEL_NOISES:
        control(st.slider, f"{SHIFTS[name].title} σ", name, 0.0, 1.0, step=0.05, apply=shift_changed)
    control(st.segmented_control, "Box colour", "colour", list(BOX_COLOURS), required=True, width="stretch")
    control(
        st.segmented_control,
        "Sampling",
        "sampling",
        SAMPLINGS,
        required=True,
        width="stretch",
        help="Fixed: the same weight draws serve every prediction. Random: each prediction gets draws of its own.",
    )


def more_controls() -> None:
    more = st.expander("More", key="more", on_change="rerun")
    if not more.open:
        return
    with more:
        now = view()
        for column, label, field in zip(
            st.columns(3), ("Box side", "Left", "Top"), ("box", "left", "top"), strict=True
        ):
            control(column.number_input, label, field, 0, SIDE)
        draws, seed = st.columns(2)
        control(draws.number_input, "Draws T", "draws", 1, MAX_DRAWS)
        control(seed.number_input, "Seed", "seed", 0, MAX_SEED)
        control(st.selectbox, "Measure", "measure", list(MEASURES), format_func=measure_label)
        control(st.selectbox, "LRP rule", "rule", list(RULES))
        control(
            st.selectbox,
            "Another shift",
            "other",
            OTHER_SHIFTS,
            format_func=lambda name: SHIFTS[name].title,
            apply=lambda other: update(other=other, level=0.0),
        )
        other = SHIFTS[now.other]
        levels = [float(level) for level in other.levels]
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
