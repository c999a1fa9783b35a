"""A real control plane on loopback, and podfit as a process behind it."""
