"""The IAM condition keys of ChangeResourceRecordSets, as ForAllValues tests."""

from fnmatch import fnmatchcase

import msgspec

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.route53.names import spelling


class Conditions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """None allows anything. Names are globs over lower case, octal escapes and no trailing dot."""

    types: tuple[str, ...] | None = None
    actions: tuple[str, ...] | None = None
    names: tuple[str, ...] | None = None

    def allow(self, change: Params) -> bool:
        record = change["ResourceRecordSet"]
        name = spelling(record["Name"]).removesuffix(".")
        return (
            (self.types is None or record["Type"] in self.types)
            and (self.actions is None or change["Action"] in self.actions)
            and (self.names is None or any(fnmatchcase(name, pattern) for pattern in self.names))
        )
