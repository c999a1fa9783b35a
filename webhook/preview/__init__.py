"""What `explain` and `audit` share: trial settings, and the side effects of resizing."""
