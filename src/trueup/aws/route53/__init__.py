"""Route 53 as the DNS controller's provider."""
