"""Judging probabilities that were computed elsewhere, without the model that gave them."""
