"""Scores give one number an image, which is higher for a less familiar one."""
