"""Turning counts into the figures of a report, and checking those against limits.

figures.py puts one subject's figures together from the other modules. To add a metric, name it in columns.py and
compute it in rows.py.
"""
