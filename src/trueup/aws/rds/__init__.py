"""The DBInstance kind. Begin with `kind.py`; `planning` says what may be done in each state."""
