"""The pieces of the Explore page."""
