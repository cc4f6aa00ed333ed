"""Questions about one image, or about a batch of them."""
