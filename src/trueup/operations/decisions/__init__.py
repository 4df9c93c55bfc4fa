"""What a person decides about Holds and recovery windows, and its history. Begin with `approve.py`."""
