"""Everything that is drawn, shared by the pages and the command line."""
