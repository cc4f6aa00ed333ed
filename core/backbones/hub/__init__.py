"""Pretrained networks by their names on the Hugging Face hub."""
