"""What a paper takes from a comparison: its table, its figures, its methods paragraph and a report of all three."""
