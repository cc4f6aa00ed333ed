"""What `doubtscope app` was told, and how its owner is told apart from other visitors.

The command's options reach the server through its environment, and never through a page.
"""

import ipaddress
import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from urllib.parse import urlsplit

VARIABLE = "DOUBTSCOPE_LAUNCH"
# Headers that proxies, tunnels and hosting services add, and that a browser never sends.
_FORWARDING = re.compile(
    r"forward|^via$|(client|real|connecting|remote|originating)-?(ip|addr)"
    r"|^(cdn|cf|cloudfront|fly|ngrok|tailscale)-|^x-(amzn|appengine|arr|azure|envoy|host|original|proxy|scheme)"
)


@dataclass(frozen=True)
class Launch:
    classroom: bool = False
    show: list[str] = field(default_factory=list)  # The owner's models and studies that a classroom may see.
    model: str | None = None
    data: str | None = None
    foreign: list[str] = field(default_factory=list)
    size: str | None = None
    method: str | None = None
    device: str = "auto"

    @classmethod
    def read(cls) -> "Launch":
        return cls(**json.loads(os.environ.get(VARIABLE, "{}")))

    def environment(self) -> dict[str, str]:
        return {**os.environ, VARIABLE: json.dumps(asdict(self))}


def is_loopback(address: str | None) -> bool:
    """No address means every interface."""
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def is_forwarded(headers: Mapping[str, str]) -> bool:
    return any(_FORWARDING.search(name.lower()) for name in headers)


def is_from_this_machine(headers: Mapping[str, str]) -> bool:
    """Whether a connection's headers are those of a browser that opened a loopback address directly.

    The address that the server listens on cannot tell, as a proxy on the same machine connects from loopback too.
    """
    named = {name.lower(): value for name, value in headers.items()}
    try:
        hosts = urlsplit("//" + named.get("host", "")).hostname, urlsplit(named.get("origin", "")).hostname
    except ValueError:
        return False
    return all(map(is_loopback, hosts)) and not is_forwarded(headers)
