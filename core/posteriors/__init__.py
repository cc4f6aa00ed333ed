"""Posteriors over LeNet's weights, one file a method."""
