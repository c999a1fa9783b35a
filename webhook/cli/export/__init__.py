"""`podfit export`: measured sizes, written for Git."""
