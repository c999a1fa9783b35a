"""What a running pod should request, and when it may be resized to that. Pure."""
