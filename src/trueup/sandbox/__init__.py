"""A local control plane, a simulated AWS and the demo."""
