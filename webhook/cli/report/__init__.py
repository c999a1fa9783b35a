"""`podfit report`."""
