"""LRP through the operations that a module really runs."""
