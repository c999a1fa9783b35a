"""Measured sizes as kustomize Components, for teams that keep their requests in Git."""
