"""The names of the models in models/."""

from core.methods.model_files import describe_model, list_models
from core.runtime.folders import SHIPPED_MODELS


def shipped_names(data: str = "") -> list[str]:
    """The shipped models for one data set, or for both, in the order of the methods. A user's own are left out."""
    return [name for name, path in list_models().items() if path.parent == SHIPPED_MODELS and name.startswith(data)]


def shipped_lenets(data: str = "") -> list[str]:
    """Those of them that need no network from the hub."""
    return [name for name in shipped_names(data) if not describe_model(name).networks]


def shipped_methods() -> list[str]:
    """The methods that have a shipped model."""
    return list(dict.fromkeys(name.split("-", 1)[1] for name in shipped_names()))
