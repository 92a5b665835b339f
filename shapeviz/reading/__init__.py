"""From a model file to an immutable graph, with the weights left on disk."""
