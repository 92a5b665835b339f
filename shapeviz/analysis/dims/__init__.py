"""Symbolic shapes, the classes of equal dims, and sizes at given inputs."""
