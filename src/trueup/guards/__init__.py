"""The safety rules that managed kinds and DNS share. Each is written once, here.

`policy.py` reads the annotations, `delay.py` makes a deletion wait, `holds.py` asks a person, `brake.py`
stops mass deletion and `loop_breaker.py` stops a write that does not converge. `history.py` keeps what
people decided.
"""
