"""Fields that the specs of several kinds have: tags, values from Secrets, exports, and blanks.

Begin with `tags.py`.
"""
