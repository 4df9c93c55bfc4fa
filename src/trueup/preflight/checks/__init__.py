"""The checks. Each module has one, as a function from a replacement pod to findings.

Begin with `standard.py`.
"""
