"""What pods reserve over time, as written and as sized. The controller and commands share it."""
