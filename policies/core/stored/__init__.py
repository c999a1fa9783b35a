"""A pod after admission: what was written, what it holds, who changed it and when it ran."""
