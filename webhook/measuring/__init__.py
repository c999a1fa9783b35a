"""What containers have used. Sources say what they saw, and `evidence` what follows from it."""
