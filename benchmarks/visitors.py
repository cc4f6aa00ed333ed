"""A visitor without a browser: it speaks Streamlit's own protocol, so that thirty fit on one small machine."""

import json
import time
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect
from websockets.typing import Subprotocol

PATIENCE_SECONDS = 120


class Visitor:
    def __init__(self, url: str, page: str = "", query: str = "") -> None:
        address = f"{url.replace('http', 'ws')}/_stcore/stream"
        self.socket = connect(address, subprotocols=[Subprotocol("streamlit")], max_size=None, proxy=None).__enter__()
        self.page, self.query, self.widgets = page, query, dict[str, str]()
        self.shown: dict[str, Any] = {}  # What the page's components were last given.
        self.alerts: list[str] = []
        self.values: dict[str, dict[str, Any]] = {}  # A browser sends them all every time.
        self.rerun()

    def rerun(self, key: str | None = None, **value: Any) -> float:
        """Set the widget with that key or label, and give the seconds until the page is whole again."""
        message = BackMsg()
        message.rerun_script.page_name, message.rerun_script.query_string = self.page, self.query
        sent = self.values | ({self.widgets[key]: value} if key else {})
        self.values = {widget: each for widget, each in sent.items() if "trigger_value" not in each}
        for widget, each in sent.items():
            message.rerun_script.widget_states.widgets.add(id=widget, **each)
        began, self.alerts = time.perf_counter(), []
        self.socket.send(message.SerializeToString())
        while True:
            answer = ForwardMsg.FromString(self.socket.recv(PATIENCE_SECONDS, decode=False))
            if answer.HasField("script_finished") and answer.script_finished != answer.FINISHED_EARLY_FOR_RERUN:
                return time.perf_counter() - began
            self._note(answer.delta.new_element, answer.delta.add_block)

    def slide(self, sigma: float) -> float:
        return self.rerun("gaussian", double_array_value={"data": [sigma]})

    def _note(self, element: Any, block: Any) -> None:
        kind = element.WhichOneof("type")
        if kind == "exception" or (kind == "alert" and element.alert.format == element.alert.ERROR):
            raise RuntimeError(f"The page showed an error: {element}")
        if kind == "alert":
            self.alerts.append(element.alert.body)
        if kind == "bidi_component":
            self.shown |= json.loads(element.bidi_component.json)
        for widget in (getattr(element, kind) if kind else None, block.expandable):
            if widget and getattr(widget, "id", None):
                self.widgets |= dict.fromkeys((widget.id.split("-", 2)[2], getattr(widget, "label", "")), widget.id)
