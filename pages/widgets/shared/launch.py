"""The options that the server was started with."""

from core.runtime.launch import Launch

LAUNCH = Launch.read()
