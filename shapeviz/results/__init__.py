"""What `Model`'s methods return: each result prints, displays itself and converts to JSON."""
