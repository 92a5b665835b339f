"""Wiring: runs reading, ORT and the analyses in order for one model, and caches each stage."""
