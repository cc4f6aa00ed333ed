"""The sidebar's controls for the view's shifts and settings."""

import streamlit as st

from core.attribution import HEATMAPS
from core.attribution.maps import why_no_gradients
from core.backbones.lenet.lrp import RULES
from core.data.shifts import PIXEL_NOISES, SHIFTS, further_shifts
from core.data.shifts.applying import BOX_COLOURS, levels_for
from core.measures import MEASURES
from core.model import SAMPLINGS, Model, draws_given
from core.runtime.seeds import MAX_SEED

from .models import model_named
from .view_state import most_draws, shift_changed, update, view
from .view_widget import control


def main_controls(model: Model | None = None) -> None:
    """Draw the controls that are always in view. If a model is given, those that cannot affect it are disabled."""
    for name in PIXEL_NOISES:
        control(st.slider, f"{SHIFTS[name].title} σ", name, 0.0, 1.0, step=0.05, apply=shift_changed)
    control(st.segmented_control, "Box colour", "colour", list(BOX_COLOURS), required=True, width="stretch")
    if reason := model and model.card.why_not_fixed:
        _sampling(f"This network has no fixed sampling: {reason}.")
    elif reason := model and model.card.why_not_random:
        _sampling(reason)
    elif model and draws_given(model, view().draws) == model.members:
        _sampling("Every stored network is used, so random equals fixed.")
    else:
        _sampling()


def study_controls(why_no_sampling: str | None = None) -> None:
    """Draw the only two controls that matter when stored studies are shown."""
    _sampling(why_no_sampling)
    _measure()


def _sampling(why_idle: str | None = None) -> None:
    meaning = "Fixed: the same weight draws serve every prediction. Random: each prediction gets draws of its own."
    options = {"required": True, "width": "stretch", "disabled": bool(why_idle), "help": why_idle or meaning}
    control(st.segmented_control, "Sampling", "sampling", SAMPLINGS, **options)  # type: ignore[arg-type]


def _measure() -> None:
    control(st.selectbox, "Measure", "measure", list(MEASURES), format_func=measure_label)


def more_controls(model: Model | None = None) -> None:
    """Draw the "More" panel, with the settings that are needed less often."""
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
        networks = "network" if members == 1 else "networks"
        limit = f"This model stores {members} {networks}, and gives no more draws." if members else None
        control(
            draws.number_input,
            "Draws T",
            "draws",
            1,
            most_draws(model_named(now.model)),
            disabled=members == 1,
            help=limit,
        )
        why = model.card.why_not_random if model else None
        control(seed.number_input, "Seed", "seed", 0, MAX_SEED, disabled=bool(why), help=why)
        _measure()
        why = why_no_gradients(model) if model else None
        control(st.toggle, "Heatmaps", "heatmaps", disabled=bool(why), help=why)
        control(
            st.selectbox,
            "Uncertainty maps",
            "method",
            list(HEATMAPS),
            format_func=lambda name: HEATMAPS[name].title,
            disabled=bool(why),
            help=why,
        )
        control(st.selectbox, "LRP rule", "rule", list(RULES), disabled=bool(why), help=why)
        control(
            st.selectbox,
            "Another shift",
            "other",
            further_shifts(),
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
