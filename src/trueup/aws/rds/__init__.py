"""The RDS kind."""
