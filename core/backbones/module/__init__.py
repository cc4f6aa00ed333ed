"""Any PyTorch module of the user's."""
