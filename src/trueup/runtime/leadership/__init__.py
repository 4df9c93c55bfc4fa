"""Who may write. `lease.py` elects a leader, `fence.py` stops the rest, `owner_id.py` names the install.

With --shards, `shard_leases.py` takes the place of the election, and `shards.py` says what is whose.
"""
