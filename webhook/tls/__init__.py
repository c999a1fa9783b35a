"""The serving certificate."""
