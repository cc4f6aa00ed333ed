"""The options that `doubtscope app` was given.

The command's options reach the server through its environment, and never through a page.
"""

import ipaddress
import json
import os
from dataclasses import asdict, dataclass, field

VARIABLE = "DOUBTSCOPE_LAUNCH"
UPLOAD_MEGABYTES, OWNERS_UPLOAD_MEGABYTES = 50, 1000  # The owner uploads whole zips of photos.


@dataclass(frozen=True)
class Launch:
    classroom: bool = False
    show: list[str] = field(default_factory=list)  # The owner's models and studies that a classroom may see.
    model: str | None = None
    data: str | None = None  # Without a model, it is there to be trained on.
    foreign: list[str] = field(default_factory=list)
    size: str | None = None
    method: str | None = None
    device: str = "auto"
    backbone: list[str] = field(default_factory=list)  # The user's networks that the model file was fitted on.
    skip_check: bool = False
    near: list[str] = field(default_factory=list)
    hold_out: list[str] = field(default_factory=list)

    @classmethod
    def read(cls) -> "Launch":
        return cls(**json.loads(os.environ.get(VARIABLE, "{}")))

    def environment(self) -> dict[str, str]:
        limit = {} if self.classroom else {"STREAMLIT_SERVER_MAX_UPLOAD_SIZE": str(OWNERS_UPLOAD_MEGABYTES)}
        return {**limit, **os.environ, VARIABLE: json.dumps(asdict(self))}


def is_loopback(address: str | None) -> bool:
    """Whether only this machine can reach the address. None stands for every interface, so it is not loopback."""
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False
