"""`podfit controller`: ends startup boosts, and offers and reclaims spare capacity."""
