"""Replays usage traces through right-size's estimator and its peers.

The figures are in docs/design/benchmarks.md.
"""
