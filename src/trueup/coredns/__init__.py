"""Whether CoreDNS would start and resolve with a Corefile. It knows no AWS.

`inputs` finds Corefiles in files, `corefile` judges their text, `rehearsal` runs them on this machine and
`cluster` watches the live one. Begin with `corefile/lint.py`.
"""
