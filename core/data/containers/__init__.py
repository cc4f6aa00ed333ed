"""Readers that list the images and labels in a user's folder, zip, table, array or data set."""
