"""The pieces of the Hypotheses page."""
