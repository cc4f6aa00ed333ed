"""Uncertainties, metrics and thresholds. Tensors go in, and tensors or numbers come out."""
