"""The pieces of the Guide page."""
