"""What methods share in order to learn: recipes, splits, the loop and its optimisers."""
