"""What several pages use. Nothing here imports from a page's folder."""
