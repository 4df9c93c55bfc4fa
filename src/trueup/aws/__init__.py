"""The AWS operator: accounts, clients, error classes and the kinds."""
