"""`trueup preflight`: one look at a cluster, which changes nothing. Begin with `run.py`."""
