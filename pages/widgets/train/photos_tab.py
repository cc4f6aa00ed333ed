"""The tab on which a user's photos become a model."""

import streamlit as st

from core.figures.training import photos_html

from ..shared.models import model_names
from ..shared.opening import open_on_explore
from ..shared.plain_text import plain
from . import background_training as runs
from .own_models import own_models
from .photo_form import photo_form
from .photo_source import Photos
from .run_progress import run_progress

EXAMPLE = "cifar10-familiarity"
LISTED = 5
STEPS = {
    "1. Give your photos": "Drop a zip in the sidebar, with a folder for each class. A few hundred photos will do. "
    "For a folder on this machine, start with `doubtscope app --data FOLDER`.",
    "2. Watch it fit": "A pretrained network looks at your photos and at damaged copies of them. That takes a few "
    "minutes, and goes on if you leave the page.",
    "3. Try it and take it": "The model opens on Explore. It tells a bad picture from something it has never seen. "
    "Choose how many mistakes you can bear, and download it.",
}
TREE = "flowers.zip\n├─ daisy/   001.jpg  002.jpg  …\n├─ rose/    001.jpg  002.jpg  …\n└─ tulip/   001.jpg  002.jpg  …"
KEPT = (
    "Your photos stay on this machine. Three in ten are held out to test the model, unless the data has splits of its "
    "own. Small copies of those are kept for the gallery until you delete them here. The model file holds no picture."
)


def photos_tab() -> None:
    with st.sidebar:
        photos = photo_form()
    unfinished = [run for run in runs.runs if not (run.recipe or run.model)]
    run_progress(unfinished)
    if photos:
        _preview(photos)
    elif not unfinished:
        _introduction()
    st.caption(KEPT)
    own_models(on_features=True, marks_newest=not (photos or unfinished))


def _introduction() -> None:
    st.markdown("### A classifier of your photos that knows what it has never seen")
    for column, (title, text) in zip(st.columns(3, border=True), STEPS.items(), strict=True):
        column.markdown(f"**{title}**\n\n{text}")
    tree, example = st.columns([1, 2], vertical_alignment="center")
    tree.code(TREE, language=None)
    if EXAMPLE in model_names() and example.button("No photos at hand? See a model that was fitted on CIFAR-10"):
        open_on_explore(EXAMPLE)


def _preview(photos: Photos) -> None:
    hidden = len(photos.counts) - len(photos.examples)
    st.markdown(f"### {plain(photos.title)}: {photos.counts.total():,} photos of {len(photos.counts):,} classes")
    st.html(photos_html(photos.examples))
    if hidden:
        st.caption(f"{hidden:,} more classes are not shown.")
    if photos.unused:
        st.caption(plain(f"Files that are not used: {len(photos.unused):,}. {' '.join(photos.unused[:LISTED])}"))
