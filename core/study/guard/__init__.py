"""A guard accepts or refuses a model's answers. This part sets one on a user's data, stores it and exports it."""
