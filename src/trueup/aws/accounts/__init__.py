"""Accounts: which role and region a namespace calls AWS with. Begin with `selection.py`."""

from trueup.aws.accounts.selection import NoAccountError, choose_account
from trueup.aws.accounts.spec import Account, AccountSpec

__all__ = ["Account", "AccountSpec", "NoAccountError", "choose_account"]
