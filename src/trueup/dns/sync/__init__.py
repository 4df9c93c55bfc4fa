"""The running DNS controller. `controller.py` reads what changed, and each of the `zones` plans and sends."""
