"""Finding a network's files in the hub's cache on this machine, and downloading those that are missing."""

import io
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...runtime.errors import DoubtscopeError, how_to_install
from ...runtime.progress import progress

CONFIG, PROCESSOR, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
LIBRARIES = "huggingface_hub", "timm", "transformers"
TIMEOUT_SECONDS = 5  # For the first question to the hub, which shows whether it answers at all.
OWNERS = "facebook", "google", "microsoft", "timm"  # A folder with one of these names does not hide their networks.

_NAME = re.compile(r"\w([\w.-]*\w)?/\w([\w.-]*\w)?", re.ASCII)
_FILE = re.compile(r".*\.(safetensors?|py|pt2?|pth|bin|ckpt|pkl|onnx|h5|json|npz|zip)", re.IGNORECASE)

OnProgress = Callable[[float], object]  # It gets the share of the weights that has arrived, from 0 to 1.

# In a notebook, importing the hub's libraries asks for ipywidgets, for a bar that is never drawn.
warnings.filterwarnings("ignore", "IProgress not found")


def is_hub_name(name: object) -> bool:
    """Whether it reads as `owner/network`, and is neither a file nor what looks like a mistyped path to one."""
    if not (isinstance(name, str) and len(name) < 200 and _NAME.fullmatch(name)) or _FILE.fullmatch(name):
        return False
    path = Path(name)
    return not path.exists() and (path.parent.name in OWNERS or not path.parent.is_dir())


def why_no_hub() -> str | None:
    """What to install for networks from the hub, if anything is missing."""
    if all(map(find_spec, LIBRARIES)):
        return None
    return f"Pretrained networks need the hub extra. {how_to_install('hub')}"


def is_downloaded(name: str, revision: str | None = None) -> bool:
    """Whether the network can be opened with no request to the hub. Asking makes none either."""
    with suppress(DoubtscopeError):  # Opening it says what is wrong.
        return not why_no_hub() and _on_disk(name, revision) is not None
    return False


def download_pretrained(name: str, revision: str | None = None, on_progress: OnProgress | None = None) -> Path:
    """Give the folder with a network's files, whose name is their commit. They are downloaded first if need be.

    Without `on_progress`, a bar shows the progress.
    """
    if reason := why_no_hub():
        raise DoubtscopeError(reason)
    if folder := _on_disk(name, revision):
        return folder
    from huggingface_hub import HfApi, hf_hub_download

    with _asking_for(name, revision):
        about = HfApi().model_info(name, revision=revision, timeout=TIMEOUT_SECONDS)
        offered = {each.rfilename for each in about.siblings or ()}
        if WEIGHTS not in offered:
            raise DoubtscopeError(
                f"{name} has no {WEIGHTS}. Doubtscope opens no other weights, as pickles can run code."
            )
        silent = _reporting_to(float)
        _check_offered(name, CONFIG, offered)
        folder = Path(hf_hub_download(name, CONFIG, revision=revision, tqdm_class=silent)).parent
        if not is_timm(read_settings(name, folder / CONFIG)):
            _check_offered(name, PROCESSOR, offered)
            read_settings(name, Path(hf_hub_download(name, PROCESSOR, revision=folder.name, tqdm_class=silent)))
        with nullcontext(on_progress) if on_progress else progress(f"Downloading {name}", 1) as advance:
            hf_hub_download(name, WEIGHTS, revision=folder.name, tqdm_class=_reporting_to(advance))
    return folder


def is_timm(config: dict[str, Any]) -> bool:
    return "architecture" in config


def read_settings(name: str, path: Path) -> dict[str, Any]:
    """Read one of a network's JSON files, and refuse it if it asks for code from the hub, be it a class or a kernel."""

    def check(settings: dict[str, Any]) -> dict[str, Any]:
        kernels = [value for key, value in settings.items() if key.endswith(("implementation", "_internal"))]
        if {"auto_map", "quantization_config"} & settings.keys() or "/" in str(kernels):
            raise DoubtscopeError(
                f"{name} needs code from the hub, which Doubtscope never runs. Choose another network."
            )
        return settings

    try:
        return {**json.loads(path.read_bytes(), object_hook=check)}
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
        raise DoubtscopeError(f"{name}'s {path.name} is damaged. Delete {path.parents[2]} and try again.") from error


def _on_disk(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if not (_NAME.fullmatch(name) and re.fullmatch(r"\w[\w.-]*", revision or "main")) or re.search(r"--|\.\.", name):
        raise DoubtscopeError(f"{_title(name, revision)!r} is not a name on the hub, such as timm/resnet18.a1_in1k.")
    if not isinstance(config := try_to_load_from_cache(name, CONFIG, revision=revision), str):
        return None
    folder = Path(config).parent
    needed = [WEIGHTS] if is_timm(read_settings(name, folder / CONFIG)) else [WEIGHTS, PROCESSOR]
    return folder if all((folder / each).is_file() for each in needed) else None


def _check_offered(name: str, file: str, offered: set[str]) -> None:
    if file not in offered:
        raise DoubtscopeError(f"{name} has no {file}, so it is not a network for images of timm or transformers.")


def _title(name: str, revision: str | None) -> str:
    return f"{name} at revision {revision}" if revision else name


@contextmanager
def _asking_for(name: str, revision: str | None) -> Iterator[None]:
    """Put whatever goes wrong between here and the hub in one line. Its HTTP client differs between its versions."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DoubtscopeError | MemoryError) or (isinstance(error, OSError) and error.filename):
            raise
        title, status = _title(name, revision), getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            advice = "Check the name. For a private or gated network, run `hf auth login` first."
            raise DoubtscopeError(
                f"There is no file named {name}, and the hub does not offer {title}. {advice}"
            ) from error
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
            raise  # Such as a full disk.
        cause = f"status {status}" if status else type(error).__name__
        raise DoubtscopeError(
            f"{title} is not on this machine, and the hub does not answer ({cause}). "
            "Connect to the internet, check that HF_HUB_OFFLINE is not set, and try again."
        ) from error


def _reporting_to(on_progress: OnProgress) -> Any:
    """A class of progress bars that draw nothing, and call `on_progress` instead."""
    from tqdm import tqdm

    class Reporting(tqdm):
        def __init__(self, total: int | None = None, initial: int = 0, **_: Any) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False)

        def update(self, n: Any = 1) -> None:
            self.n += n
            on_progress(min(self.n / self.total, 1.0) if self.total else 0.0)

    return Reporting
