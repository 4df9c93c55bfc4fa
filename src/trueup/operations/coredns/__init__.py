"""Checks a Corefile in files or in the cluster, and rolls one back. Begin with `check.py`."""
