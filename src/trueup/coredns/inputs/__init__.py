"""Finds the Corefiles in users' files: bare, in manifests, in add-on values and in Terraform plans.

Begin with `manifests.py`.
"""
