"""Plans the objects of managed kinds: `applied.py` those in the manifests, and `removed.py` those that leave.

Both ask the operator's own decision, with what `facts.py` gathers.
"""
