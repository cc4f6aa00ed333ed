"""The list of the user's own models."""

from functools import partial
from pathlib import Path

import streamlit as st

from core.data.catalogue import OWN, describe
from core.methods.headers import Header
from core.methods.model_files import list_models
from core.runtime.errors import DoubtscopeError
from core.runtime.folders import SHIPPED_MODELS
from core.study.album import album_path

from ..shared.albums import delete_album
from ..shared.buttons import delete_button
from ..shared.models import header_named
from ..shared.opening import open_on_explore
from ..shared.plain_text import plain
from .curves import training_curves


def own_models(on_features: bool, marks_newest: bool) -> int:
    """List the models on frozen features, or else the LeNets, and any damaged file. Return the models' number."""
    own, listed = [path for path in list_models().values() if path.parent != SHIPPED_MODELS], 0
    for path in sorted(own, key=lambda path: -path.stat().st_mtime):
        try:
            header = header_named(path.stem)
        except DoubtscopeError as error:
            st.warning(plain(str(error)))
            delete_button(path.stem, path.stem, partial(_delete, path))
            continue
        if bool(header.networks) == on_features:
            with st.container(border=True, gap="xsmall"):
                _model(path, header, newest=marks_newest and not listed)
            listed += 1
    return listed


def _delete(path: Path) -> None:
    delete_album(path.stem)
    path.unlink()


def _model(path: Path, header: Header, newest: bool) -> None:
    name, card, album = path.stem, header.card, album_path(path.stem)
    recipe, test = card.lineage.recipe, card.figures["test"]._asdict()
    data = "your images" if card.lineage.data == OWN else describe(card.lineage.data, "training")
    data += f" without {', '.join(card.lineage.held_out)}" if card.lineage.held_out else ""
    method = " on ".join([recipe["method"], *(each.description for each in [*header.networks.values()][:1])])
    about = (
        f"{method} · {recipe['images']:,} of {data} · "
        f"test accuracy {test['accuracy']:.2%}, NLL {test['nll']:.4f}, ECE {test['ece']:.4f}"
    )
    st.markdown(f"**{plain(name)}** &nbsp; :gray[{plain(about)}]")
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open on Explore", key=f"explore {name}", type="primary" if newest else "secondary"):
            open_on_explore(name)
        if st.button("Study it", key=f"study {name}"):
            st.session_state.to_study = name
            st.switch_page("pages/hypotheses.py")
        delete_button(f"{name} and its photos" if album.exists() else name, name, partial(_delete, path))
        if album.exists():
            delete_button(
                "the kept photos", f"photos of {name}", partial(delete_album, name), label="Delete its photos"
            )
        shown = bool(card.lineage.history) and st.toggle("Curves", value=newest, key=f"show {name} {newest}")
    if album.exists():
        st.caption(plain(f"Its held-out photos are kept in {album}."))
    if shown:
        training_curves(card.lineage.history, name)
