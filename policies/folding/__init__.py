"""The parts of `step-fold`."""
