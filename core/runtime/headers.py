"""What a connection's headers tell about where its visitor is."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from .launch import is_loopback

# Headers that proxies, tunnels and hosting services add, and that a browser never sends.
_FORWARDING = re.compile(
    r"forward|^via$|(client|real|connecting|remote|originating)-?(ip|addr)"
    r"|^(cdn|cf|cloudfront|fly|ngrok|tailscale)-|^x-(amzn|appengine|arr|azure|envoy|host|original|proxy|scheme)"
)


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
