"""What may be done to a database, and what RDS decides by itself. It is all pure. Begin with `rules.py`."""
