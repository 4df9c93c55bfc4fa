"""A Kubernetes operator for AWS that fails safely, and the typed operator framework under it."""
