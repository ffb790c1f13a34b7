"""Turning counts into the figures of a report, and checking those against limits."""
