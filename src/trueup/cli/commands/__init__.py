"""A module for each command, or group of related ones. `trueup.cli.main` imports each on first use.

Begin with `explain.py`, which parses flags, calls one operation and renders its result.
"""
