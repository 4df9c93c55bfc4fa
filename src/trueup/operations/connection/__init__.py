"""How an operation reaches the cluster and AWS, and finds the install that it is about.

One that needs only the cluster takes a client from `cluster.py`. One that needs AWS takes a `session.py`.
"""
