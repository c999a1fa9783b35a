"""The job that keeps running pods the right size, in place."""
