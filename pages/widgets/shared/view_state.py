"""Explore's state: one immutable View, which the widgets and the URL mirror."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import streamlit as st

from core.analysis.one_image import Settings, default_draws, is_large
from core.data.catalogue import SHOWCASE
from core.data.shifts import NOISES
from core.figures.questions import PANELS
from core.model import MAX_DRAWS, AnyModel
from core.runtime.errors import DoubtscopeError, check_choice, check_range
from core.scores.epistemic import REGRAD_PARTS

from .frame import plain, toasting
from .models import dataset_named, dataset_titles, given, is_classroom, model_named, model_names, own_data

SLIDERS = (*NOISES, "level")


@dataclass(frozen=True)
class View(Settings):
    model: str = "mnist-variational"
    data: str = "mnist-sample"
    image: int = SHOWCASE[data]
    panel: str = "classes"
    regrad_classes: bool = True
    regrad_layers: bool = True
    regrad_copies: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("panel", self.panel, PANELS)

    @property
    def regrad(self) -> list[str]:
        return [part for part in REGRAD_PARTS if getattr(self, f"regrad_{part}")]


class Example(NamedTuple):
    title: str
    view: View
    pinned: dict[str, Any] | None = None  # How the pinned result's settings differ.


DEFAULTS = asdict(View())
EXAMPLES = {
    "4.6": Example("a ship", View(model="cifar10-thesis", data="cifar10-sample", image=1, method="lrp")),
    "5.5": Example(
        "one box in two places", View(model="mnist-thesis", image=2, box=22, left=10, top=10), {"left": 0, "top": 0}
    ),
    "5.7": Example("a letter taken for a noisy digit", View(model="mnist-thesis", data="letters-sample", image=5)),
}


def first_view() -> View:
    """What a visitor arrives at. A URL holds only what differs from it."""
    if not (setup := given()):
        return View()
    data = own_data(setup.model) or View.data
    return replace(suited(View(), setup.model), data=data, image=SHOWCASE.get(data, 0))


def suited(shown: View, model: AnyModel) -> View:
    """The view under another model. Between a small and a large one, the costly settings go back to their defaults."""
    if is_large(model) != (shown.model in model_names() and is_large(model_named(shown.model))):
        shown = replace(shown, draws=default_draws(model), heatmaps=not is_large(model))
    return replace(shown, model=model.name)


def most_draws(model: AnyModel) -> int:
    return 2 * default_draws(model) if is_classroom() else MAX_DRAWS


def view() -> View:
    return st.session_state.setdefault("view", first_view())


def update(**changes: Any) -> None:
    """The slider that moved last is the one whose whole range is plotted."""
    changed = replace(view(), **changes)
    model = model_named(changed.model)
    if is_classroom():  # Everybody waits while one visitor's result is computed.
        changed = replace(
            changed, draws=min(changed.draws, most_draws(model)), heatmaps=changed.heatmaps and not is_large(model)
        )
    changed = replace(changed, sampling="random") if model.why_not_fixed else changed
    st.session_state.view = changed.within(*model.input_shape[1:])
    for name in SLIDERS:
        if changes.get(name):
            st.session_state.swept = name


def open_view(opened: View) -> None:
    """Show a gallery image with these settings."""
    update(**asdict(opened))
    st.session_state.source = "Gallery"


def open_example(figure: str) -> None:
    open_view(EXAMPLES[figure].view)
    st.session_state.pop("pinned", None)
    st.session_state.to_pin = EXAMPLES[figure].pinned


def shift_changed(**changes: Any) -> None:
    """Redraw the result alone, unless the sidebar is out of date or shows what depends on the change."""
    update(**changes)
    st.rerun("result" if st.session_state.get("sidebar_drawn") and not st.session_state.get("more") else "app")


def control(
    widget: Callable[..., Any], label: str, field: str, *args: Any, apply: Callable[..., None] = update, **options: Any
) -> None:
    """Draw a widget that shows one field of the view, and calls `apply(field=value)` when it is changed."""
    value = getattr(view(), field)
    if st.session_state.get(field) != value:
        st.session_state[field] = value
    widget(label, *args, key=field, on_change=toasting(lambda: apply(**{field: st.session_state[field]})), **options)


def to_query(shown: View) -> dict[str, str]:
    first = first_view()
    return {name: str(value) for name, value in asdict(shown).items() if value != getattr(first, name)}


def read_url() -> None:
    """Follow a link on arrival. After that the browser mirrors the view into the URL, always a little behind."""
    try:
        model_named(view().model)
    except DoubtscopeError as error:  # It was deleted or damaged.
        st.toast(plain(str(error)), duration="long")
        update(model=first_view().model)
    if st.session_state.arrived:
        update()
    query = {name: text for name, text in st.query_params.items() if name in DEFAULTS}
    # A change of page empties the URL, which is no wish to start afresh.
    if not (st.session_state.arrived and query) or query == to_query(view()):
        return
    open_view(first_view())
    ignored = []
    for name in DEFAULTS:
        try:
            if name in query:
                update(**{name: _parse(name, query[name])})
        except ValueError:
            ignored.append(name)
            if name == "data":
                query = {key: value for key, value in query.items() if key != "image"}
    if ignored:
        st.toast(
            plain(f"The link's {', '.join(ignored)} cannot be used here, so the default is shown."), duration="long"
        )


def _parse(name: str, text: str) -> Any:
    kind = type(DEFAULTS[name])
    if kind is bool:
        check_choice(name, text, ("True", "False"))
        return text == "True"
    value = kind(text)
    if name == "model":
        check_choice(name, value, model_names())
    elif name == "data":
        check_choice(name, value, dataset_titles())
        update(image=min(view().image, len(dataset_named(value)) - 1))
    elif name == "image":
        check_range(name, value, 0, len(dataset_named(view().data)) - 1)
    return value
