"""Kinds that are generated from the resource schemas of AWS Cloud Control.

`schema` finds and reads a type's schema. `kind.py` is the one managed kind that serves all types:
`compare.py` makes its plans, and `finder.py` and `requests.py` keep it from creating twice.
"""
