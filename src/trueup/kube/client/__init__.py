"""Requests to the API server. `client.py` is typed, and stands on `transport.py`, which moves bytes.
Writes take the shorter way of `write_pool.py`.

`connection.py` finds the cluster and `credentials.py` the identity. lightkube cannot stand in for them: it
merges no files, is tied to httpx, and lacks `v1` exec plugins, `tls-server-name`, `proxy-url` and
impersonation.
"""
