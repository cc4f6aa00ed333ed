"""The ways to make a model, one file each."""
