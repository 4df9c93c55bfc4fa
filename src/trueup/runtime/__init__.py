"""Runs controllers: queues, health, leases, Events and metrics."""
