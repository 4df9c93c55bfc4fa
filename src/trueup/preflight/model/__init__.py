"""The few fields of Kubernetes's own kinds that the checks read.

Begin with `pods.py`.
"""
