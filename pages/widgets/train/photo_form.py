"""The sidebar's form, which starts a fit to the user's photos."""

from pathlib import Path

import streamlit as st

from core.backbones.hub.files import is_downloaded, why_no_hub
from core.data.containers.listings import is_named, list_images
from core.runtime.errors import DoubtscopeError
from core.study.mending import BACKBONE
from core.training.hold_out import among, chosen_classes

from ..shared.errors import errors_shown, toasting
from ..shared.launch import LAUNCH
from ..shared.plain_text import plain
from . import background_training as runs
from .fitting_photos import Order
from .hold_out_field import hold_out_field
from .name_field import chosen_name, name_field
from .photo_source import Photos, checked, given_photos, list_zip, saved_zip

GIVEN, ZIP = "given", "zip"
BACKBONES = {
    BACKBONE: "It is best at telling what it has never seen.",
    "timm/resnet18.a1_in1k": "It is quicker, but misses more.",
}
BORROWING = f"It keeps its predictions, and borrows {BACKBONE}. Give photos that it was not trained on."
SIZES = {None: "Usual", 224: "224 pixels"}


def photo_form() -> Photos | None:
    """Draw the form, and return the chosen photos if they can train a model."""
    sources = {GIVEN: plain(Path(LAUNCH.data).resolve().name)} if LAUNCH.data and not is_named(LAUNCH.data) else {}
    source = ZIP
    if sources:
        sources[ZIP] = "A zip"
        source = st.radio(
            "Photos", list(sources), format_func=sources.__getitem__, key="photos source", horizontal=True
        )
    photos = None
    with errors_shown():
        photos = _uploaded() if source == ZIP else given_photos()
    captions = BACKBONES | ({GIVEN: BORROWING} if LAUNCH.model else {})
    backbone = st.radio(
        "Backbone",
        list(captions),
        format_func=lambda name: plain(Path(str(LAUNCH.model)).name if name == GIVEN else name),
        captions=[*map(plain, captions.values())],
        key="photos backbone",
        help="A pretrained network. It stays frozen, and the classifier is fitted on what it sees.",
    )
    classes = [*photos.counts] if photos else []
    hold_out_field(_hold_out_key(classes), classes, among(LAUNCH.hold_out, classes) if source == GIVEN else [])
    with st.expander("More"):
        keeps_size = "Your network keeps its own size." if backbone == GIVEN else None
        about = "The backbone usually gets 112 pixels a side. At 224 it sees finer detail, and has four times the work."
        st.radio(
            "Size",
            list(SIZES),
            format_func=SIZES.get,
            key="photos size",
            disabled=bool(keeps_size),
            help=keeps_size or about,
            horizontal=True,
        )
        about = "The model never learns from these. They show what it makes of things that it does not know."
        st.file_uploader("A zip of other things", ["zip"], key="photos foreign", help=about)
    name_field("photos", photos.stem if photos else "my-photos")
    why_not = why_no_hub() or (None if photos else "Choose your photos first.")
    if any(run.job.is_active for run in runs.runs if not run.recipe):
        why_not = "A fit is running. Wait for it, or cancel it."
    label = "Fit" if why_no_hub() or is_downloaded(_from_hub(backbone)) else "Download the backbone and fit"
    arguments = [source, photos and photos.stem, classes]
    st.button(
        label, type="primary", width="stretch", disabled=bool(why_not), help=why_not, on_click=_submit, args=arguments
    )
    if reason := why_no_hub():
        st.warning(plain(reason))
    return photos


def _hold_out_key(classes: list[str]) -> str:
    """Other photos get another field, so that no choice carries over to them."""
    return f"photos hold out {classes}"


def _from_hub(backbone: str) -> str:
    return BACKBONE if backbone == GIVEN else backbone


def _uploaded() -> Photos | None:
    session = st.session_state
    if not (file := st.file_uploader("A zip with a folder for each class", ["zip"], key="photos zip")):
        session.pop("photos", None)
        return None
    if session.get("photos", (None,))[0] != file.file_id:
        with st.spinner("Looking at the photos"):
            session.photos = file.file_id, checked(list_zip(file))
    return session.photos[1]


@toasting
def _submit(source: str, stem: str, classes: list[str]) -> None:
    """Start the fit. The form is read only now, because the click may have committed the last thing typed."""
    session, (name, replace) = st.session_state, chosen_name("photos", stem)
    backbone, upload, others = (session.get(f"photos {field}") for field in ("backbone", "zip", "foreign"))
    if source == ZIP and not upload:
        raise DoubtscopeError("Choose your photos first.")
    hold_out = chosen_classes("your photos", classes, session[_hold_out_key(classes)])
    if others:
        list_images(list_zip(others), labelled=False)  # A bad zip is refused now, and not after the fit.

    def order(folder: Path) -> Order:
        data = saved_zip(upload, folder / "own") if source == ZIP and upload else str(LAUNCH.data)
        foreign = [saved_zip(others, folder / "foreign")] if others else [] if source == ZIP else LAUNCH.foreign
        size, start = (None, LAUNCH) if backbone == GIVEN else (session["photos size"], None)
        return Order(
            data, foreign, _from_hub(str(backbone)), size, start, hold_out, [] if source == ZIP else LAUNCH.near
        )

    runs.start_on_photos(name, order, replace, LAUNCH.device)
    session["photos name"] = ""
