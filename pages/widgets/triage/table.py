"""The Triage page. The pictures stay in the visitor's session."""

import hashlib
from collections import Counter

import streamlit as st

from core.analysis.one_image import Settings, default_draws
from core.analysis.triage import LABELS_IN_DOUBT, Row, cells, known_labels, list_uploads, picture_at, triage, triage_csv
from core.data.containers.entries import Limits, Listing
from core.data.images import SUFFIXES
from core.figures.style import COLOURS
from core.figures.tiles import data_url, to_picture
from core.measures.thresholds import thresholds
from core.model import AnyModel
from core.runtime.errors import DoubtscopeError

from ..shared.frame import download_button, plain
from ..shared.image_picker import ink_toggle, open_upload
from ..shared.models import is_classroom
from ..shared.worker import compute

THUMBNAIL = 64


def _limits() -> Limits:
    return Limits(100, 10**8) if is_classroom() else Limits(2000, 10**9)


def uploader(model: AnyModel) -> None:
    def keep() -> None:
        session = st.session_state
        session.batch_error = None
        try:
            if session.files:
                session.batch = list_uploads([(file.name, file) for file in session.files], _limits())
        except DoubtscopeError as error:
            session.batch_error = str(error)

    st.file_uploader("Pictures, or a zip", [*SUFFIXES, "zip"], accept_multiple_files=True, key="files", on_change=keep)
    if st.session_state.get("batch_error") and st.session_state.files:
        st.error(plain(st.session_state.batch_error))
    st.caption(
        f"Up to {_limits().files:,} pictures. A zip of class folders, or a zip for each class, gives their labels."
    )
    ink_toggle(model)
    if "batch" in st.session_state and not st.session_state.files:
        st.button("Discard the pictures", type="tertiary", on_click=_discard)


def _discard() -> None:
    for name in ("batch", "triaged"):
        st.session_state.pop(name, None)


def _triaged(model: AnyModel, listing: Listing, settings: Settings) -> list[tuple[Row, str | None]]:
    """A picture at a time, so that other visitors' sliders get their turn."""
    find_ink = st.session_state.get("find_ink", True)
    if st.session_state.get("triaged", (None,))[0] != (model, listing, settings, find_ink):
        done, bar = list[tuple[Row, str | None]](), st.empty()
        for row, image in triage(model, listing, settings, compute, find_ink):
            if picture := image is not None and to_picture(image):
                picture.thumbnail((THUMBNAIL, THUMBNAIL))
            done.append((row, data_url(picture) if picture else None))
            if len(done) % 10 == 1:
                bar.progress(
                    min(len(done) / len(listing.names), 1), f"{len(done):,} of {len(listing.names):,} pictures"
                )
        bar.empty()
        st.session_state.triaged = (model, listing, settings, find_ink), done
    return st.session_state.triaged[1]


def _explain_labels(model: AnyModel, listing: Listing, rows: list[Row]) -> None:
    """How the upload was read, and which of its labels are not judged."""
    notes, labels = list(listing.notes), listing.labels or []
    if loose := labels.count(""):
        notes.append(f"Pictures outside the class folders have no label: {loose:,}.")
    if doubt := next((row.advice for row in rows if row.advice.startswith(LABELS_IN_DOUBT)), None):
        st.error(plain(f"Before you relabel anything, {doubt}."))
    unknown = sorted(set(labels) - {"", *known_labels(model, listing)})
    if len(set(labels)) == len(unknown) == 1:
        notes.append(f"{unknown[0]} is none of the model's classes, so no label is judged.")
    elif unknown:
        st.warning(plain(f"These folders are none of the model's classes: {', '.join(unknown[:10])}."))
    if notes:
        st.caption(plain(" ".join(notes)))


def table(model: AnyModel) -> None:
    if not (listing := st.session_state.get("batch")):
        st.info(
            "Upload many pictures, or a zip of them, in the sidebar. You get a table of which to **relabel** "
            "(they are ambiguous, or the model is sure of another class) and which to **collect more of** "
            "(they are unfamiliar)."
        )
        return
    done = _triaged(
        model,
        listing,
        settings := Settings(draws=default_draws(model), sampling="random" if model.why_not_fixed else "fixed"),
    )
    rows = [row for row, _ in done]
    counts = Counter(row.reading or "unreadable or not used" for row in rows)
    text = triage_csv(rows)
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{len(rows):,} files:** " + ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
        )
        download_button("Export CSV", lambda: text, f"triage-{digest}.csv")
    _explain_labels(model, listing, rows)
    columns = dict(zip(Row._fields, zip(*map(cells, rows), strict=True), strict=True))
    top = max((value or 0 for row in rows for value in (row.aleatoric, row.epistemic)), default=0) or 1
    event = st.dataframe(
        {"image": [source for _, source in done]} | {name: cells for name, cells in columns.items() if any(cells)},
        column_config={
            "image": st.column_config.ImageColumn(width=60),
            "advice": st.column_config.TextColumn(width=210),
            "probability": st.column_config.NumberColumn(format="percent"),
            **{
                part: st.column_config.ProgressColumn(width=130, format="%.3f", max_value=top, color=COLOURS[part])
                for part in ("aleatoric", "epistemic")
            },
        },
        hide_index=True,
        height=min(44 * len(rows) + 38, 680),
        row_height=44,
        on_select="rerun",
        selection_mode="single-cell",
        key=f"triage {digest}",
    )
    limits = thresholds(model)
    how = f"Click a heading to sort, and a row to explore it. The variance measure, T = {settings.draws}."
    st.caption(f"{how} {limits.statement if limits else ''}")
    if (picked := event.selection.cells) and done[place := picked[0][0]][1]:
        open_upload(picture_at(listing, place))
        st.switch_page("pages/explore.py")
