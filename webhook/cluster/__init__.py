"""Surroundings for the engine, from a live cluster or from manifests."""
