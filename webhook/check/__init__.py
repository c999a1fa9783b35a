"""Whether podfit is installed properly, and really changes pods."""
