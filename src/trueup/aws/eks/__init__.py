"""The EKS kinds."""
