"""What is known of a type, before any object has it.

`catalog.py` finds its schema and `resource_type.py` reads it. `quirks.py` has what the schema does not say.
"""
