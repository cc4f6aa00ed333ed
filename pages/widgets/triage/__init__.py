"""The pieces of the Triage page."""
