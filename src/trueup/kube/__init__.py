"""Typed objects, the API client, informers and CRD generation."""
