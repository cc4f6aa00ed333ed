"""LeNet-5, with all draws of its weights stacked into one pass."""
