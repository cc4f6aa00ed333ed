"""One paired comparison: its table, its files, its verdicts and its figures."""

import hashlib
import io
import zipfile
from functools import partial
from pathlib import Path

import streamlit as st

from core.figures.paper.result import Comparison, svg_url
from core.figures.paper.tables import comparison_css, table_html, verdicts_html

from ..shared.buttons import delete_button, download_button
from ..shared.errors import errors_shown
from ..shared.plain_text import plain
from .comparisons import delete_comparison, may_delete, opened

UNDER = {"gap": "Gap to the best", "interval": "Own interval", "": "Neither"}
OFFERED = {"report.html": "Report", "table.tex": "LaTeX", "table.md": "Markdown", "table.csv": "CSV"}


def show(name: str, source: Path | Comparison) -> None:
    with errors_shown():  # A damaged comparison can still be deleted.
        _comparison(opened(source))
    if isinstance(source, Path) and may_delete(source):
        delete_button(name, f"comparison {name}", partial(delete_comparison, source), label="Delete this comparison")


def _comparison(result: Comparison) -> None:
    files = result.files()
    # Streamlit tells large downloads apart by their name and a few samples only, so the name carries a hash.
    digest = hashlib.sha256(repr((result.figures, result.settings)).encode()).hexdigest()[:8]
    with st.container(horizontal=True, vertical_alignment="center"):
        under = st.segmented_control(
            "Under each figure",
            list(UNDER),
            default="gap",
            format_func=UNDER.__getitem__,
            key="under each figure",
            required=True,
            label_visibility="collapsed",
            persist_state="session",
        )
        st.space("stretch")
        for file, label in OFFERED.items():
            download_button(label, files[file], file.replace(".", f"-{digest}."))
        download_button("All, with figures", partial(_zipped, result), f"comparison-{digest}.zip")
    st.html(f"<style>{comparison_css()}</style>")
    st.html(table_html(result, under))
    st.html(verdicts_html(result))
    left, right = st.columns(2, gap="large")
    with left:
        _figure(result)
    right.caption(f"**Methods.** {plain(result.methods())}")


@st.fragment
@errors_shown()
def _figure(result: Comparison) -> None:
    if captions := result.plots:
        first = list(captions).index("foreign") if "foreign" in captions else 0
        name = st.selectbox("Figure", list(captions), first)
        st.image(svg_url(result.plot(name).file("svg")), plain(captions[name]), width="stretch")


def _zipped(result: Comparison) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, make in result.files().items():
            archive.writestr(name, make())
    return content.getvalue()
