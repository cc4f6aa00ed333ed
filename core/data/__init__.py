"""Data sets, and pictures as users bring them."""
