"""Who may write. Begin with `election.py`. `fence.py` stops the rest, and `owner_id.py` names the install.

`lease.py` elects one leader. With --shards, `shard_leases.py` takes its place,
and `shards.py` says what is whose.
"""
