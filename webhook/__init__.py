"""Everything in podfit that touches the world. It exports nothing."""
