"""What the process tells the outside: logs, Prometheus metrics and Kubernetes Events.

Begin with `events.py`.
"""
