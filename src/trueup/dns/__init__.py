"""DNS records from Kubernetes objects: sources, ownership markers, the planner and its controller."""
