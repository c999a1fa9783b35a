"""`podfit check`: its options, and how it shows what it finds."""
