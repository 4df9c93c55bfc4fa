"""Runs controllers. `reconciler.py` works through a queue of objects, one `reconcile_once.py` at a time.

`loop.py` is for work that does not divide by object, and `base.py` has what both share, and the
one timer that starts their resyncs and `checks.py`. `threads.py` runs a plain `def` reconciler.
"""
