"""Keeps each hosted zone in step, in a task of its own. Begin with `zone.py`."""
