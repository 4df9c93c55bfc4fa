"""What the API server asks an operator: whether to admit an object, and to convert one between versions.

`admission.py` and `conversion.py` answer, and `server.py` carries the answers. `configuration.py` says what
the API server must be told, and `registrar.py` tells it, with a certificate from `certificates.py`.
"""
