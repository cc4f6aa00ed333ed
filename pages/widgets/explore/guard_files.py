"""The files to take away: the guard, the ONNX file and the model."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from core.measures.calibration import percentage
from core.methods.model_files import save_model
from core.model import Model
from core.study.guard.exporting import why_no_export, write_onnx
from core.study.guard.files import guard_text
from core.study.guard.guarding import Guard

from ..shared.buttons import download_button
from ..shared.errors import errors_shown
from ..shared.worker import compute

UNPROVEN = "Choose a risk that these pictures can prove."


def guard_files(model: Model, guard: Guard | None) -> None:
    """Draw the row of buttons. A large file's name has a hash, which Streamlit needs to tell it from others."""
    with st.container(horizontal=True, vertical_alignment="center"):
        risk = f" for {percentage(guard.promise.risk)}" if guard else ""
        if guard:
            download_button(
                f"Guard{risk} (JSON)", lambda: guard_text(compute(guard.as_dict)), f"{_stem(model)}-guard.json"
            )
        else:
            st.button("Guard (JSON)", icon=":material/download:", disabled=True, help=UNPROVEN)
        file = f"{_stem(model)}-{model.fingerprint[:8]}.safetensors"
        download_button("Model file", lambda: _model_file(model), file)
        _onnx_button(model, guard, risk)


def _stem(model: Model) -> str:
    return model.name.replace("/", "-")


def _model_file(model: Model) -> bytes:
    with TemporaryDirectory(prefix="doubtscope-") as folder:
        return compute(save_model, model, Path(folder, "model.safetensors")).read_bytes()


@errors_shown()
def _onnx_button(model: Model, guard: Guard | None, risk: str) -> None:
    """The file is made at a first click, as that takes a while and may fail, and is downloaded at a second."""
    session, slot = st.session_state, st.empty()
    if session.get("onnx", (None,))[0] is not guard or not guard:
        why_not = why_no_export() if guard else UNPROVEN
        if not slot.button(f"Make the ONNX file{risk}", icon=":material/build:", disabled=bool(why_not), help=why_not):
            return
        with slot, st.spinner("Writing and checking the ONNX file", show_time=True), TemporaryDirectory() as folder:
            content = compute(write_onnx, model, guard, Path(folder, "model.onnx")).read_bytes()
            session.onnx = guard, content, hashlib.sha256(content).hexdigest()[:8]
    _, content, digest = session.onnx
    with slot:
        download_button(
            f"ONNX file{risk} ({len(content) / 1e6:.0f} MB)", lambda: content, f"{_stem(model)}-{digest}.onnx"
        )
