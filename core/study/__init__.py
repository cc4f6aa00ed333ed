"""A study is a grid of conditions that ends in verdicts: plan → run → summary → verdicts → files."""
