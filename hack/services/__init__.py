"""Sizes a made-up cluster of services with the real controller and webhook.

The figures are in docs/design/benchmarks.md.
"""
