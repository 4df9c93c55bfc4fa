"""Everything that a person can ask for. An operation returns a typed result, and never prints or exits.

Each reaches the cluster and AWS through `connection`. Begin there, and then with `status/overview.py`.
"""
