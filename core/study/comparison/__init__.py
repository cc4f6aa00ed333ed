"""Many methods on the same images: running them, their figures with paired intervals, and the stored result."""
