"""Capacity that is reserved but idle: measured, offered to the scheduler, and taken back."""
