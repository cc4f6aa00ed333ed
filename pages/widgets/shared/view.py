"""A view: the model, the image and the settings that Explore shows, as one immutable value."""

from dataclasses import asdict, dataclass

from core.analysis.settings import Settings
from core.data.catalogue import SHOWCASE
from core.figures.questions import PANELS
from core.runtime.errors import check_choice
from core.scores.score import REGRAD_PARTS


@dataclass(frozen=True)
class View(Settings):
    model: str = "mnist-open-set"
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


DEFAULTS = asdict(View())
