"""The table of advice, with a row for each uploaded file."""

import csv
import hashlib
import io
from collections import Counter
from collections.abc import Sequence

import streamlit as st

from core.analysis.settings import Settings, default_draws
from core.analysis.triage import LABELS_IN_DOUBT, Row, known_labels, picture_at
from core.data.containers.entries import Listing
from core.figures.style import COLOURS
from core.model import Model
from core.runtime.printing import as_text
from core.training.hold_out import among

from ..shared.buttons import download_button
from ..shared.plain_text import plain
from ..shared.upload import open_upload
from .results import triaged


def table(model: Model) -> None:
    if not (listing := st.session_state.get("batch")):
        st.info(
            "Upload many pictures, or a zip of them, in the sidebar. You get a table of which to **relabel** "
            "(they are ambiguous, or the model is sure of another class) and which to **collect more of** "
            "(they are unfamiliar)."
        )
        return
    done = triaged(
        model,
        listing,
        settings := Settings(draws=default_draws(model), sampling="random" if model.card.why_not_fixed else "fixed"),
    )
    rows = [row for row, _ in done]
    counts = Counter(row.reading or ("classified" if row.prediction else "unreadable or not used") for row in rows)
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
    limits = model.card.yardstick
    how = f"Click a heading to sort, and a row to explore it. The variance measure, T = {settings.draws}."
    st.caption(plain(f"{how} {limits.statement if limits else ''}"))
    if (picked := event.selection.cells) and done[place := picked[0][0]][1]:
        open_upload(picture_at(listing, place))
        st.switch_page("pages/explore.py")


def _explain_labels(model: Model, listing: Listing, rows: list[Row]) -> None:
    """Say how the upload was read, and which of its labels are not judged."""
    notes, labels = list(listing.notes), listing.labels or []
    if loose := labels.count(""):
        notes.append(f"Pictures outside the class folders have no label: {loose:,}.")
    if doubt := next((row.advice for row in rows if row.advice.startswith(LABELS_IN_DOUBT)), None):
        st.error(plain(f"Before you relabel anything, {doubt}."))
    if held := among(model.card.lineage.held_out, sorted(set(labels))):
        notes.append(f"The model was trained without {', '.join(held)}, so those pictures are foreign to it.")
    unknown = sorted(set(labels) - {"", *held, *known_labels(model, listing)})
    if len(set(labels)) == len(unknown) == 1:
        notes.append(f"{unknown[0]} is none of the model's classes, so no label is judged.")
    elif unknown:
        st.warning(plain(f"These folders are none of the model's classes: {', '.join(unknown[:10])}."))
    if notes:
        st.caption(plain(" ".join(notes)))


def cells(row: Row) -> list[object]:
    return [as_text(cell) if isinstance(cell, str) else cell for cell in row]


def triage_csv(rows: Sequence[Row]) -> str:
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows([Row._fields, *map(cells, rows)])
    return file.getvalue()
