"""The user's own PyTorch network as a model."""
