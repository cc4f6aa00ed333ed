"""Streamlit's own command, with two changes for which it has no setting. `doubtscope app` runs this as a script."""

import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import net_util
from streamlit.web import cli

sys.path.insert(0, str(Path(__file__).parents[3]))  # As Streamlit will for app.py.

from core.runtime.headers import is_forwarded
from core.runtime.launch import UPLOAD_MEGABYTES, Launch


def admitting_proxies(app: ASGIApp) -> ASGIApp:
    """Let a proxy's visitors past `server.allowedHosts`, which cannot know the proxy's name.

    That list is there to stop a web page that points its own name at loopback, and a page cannot add a forwarding
    header to a WebSocket. The header stays, so these visitors get a classroom, and a classroom's limit on uploads.
    """

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and is_forwarded(headers := MutableHeaders(scope=scope)):
            own_names = headers.get("host"), headers.get("x-forwarded-host")
            if urlsplit(headers.get("origin", "")).netloc in own_names:
                headers.update({"host": "localhost", "origin": "http://localhost"})
        elif scope["type"] == "http" and is_forwarded(MutableHeaders(scope=scope)):
            receive = _up_to((UPLOAD_MEGABYTES + 1) * 2**20, receive)
        await app(scope, receive, send)

    return serve


def _up_to(room: int, receive: Receive) -> Receive:
    """Break off a request whose body has more bytes than there is `room` for."""

    async def limited() -> Message:
        nonlocal room
        room -= len((message := await receive()).get("body", b""))
        return message if room >= 0 else {"type": "http.disconnect"}

    return limited


class _Config(uvicorn.Config):
    def __init__(self, app: ASGIApp, **options: Any) -> None:
        super().__init__(admitting_proxies(app), **options)


if __name__ == "__main__":
    # Streamlit would learn this machine's addresses from a web service and from a socket towards a public name server,
    # whenever it listens on every interface or a connection comes from another origin.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    if not Launch.read().classroom:  # A classroom takes any name as it is.
        uvicorn.Config = _Config  # type: ignore[misc, assignment]
    cli.main(prog_name="streamlit")
