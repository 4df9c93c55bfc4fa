"""The tags that a spec may set, and how AWS spells them."""

from collections.abc import Mapping
from typing import Annotated

from trueup import Members, Rule, Schema
from trueup.ext import TAG_PREFIX

MOST_TAGS = 47  # AWS allows 50, and three mark the owner
RESERVED_TAGS = f"tags that begin with {TAG_PREFIX} or aws: are reserved"

TagMap = Annotated[
    dict[str, str] | None,
    Schema(
        "Tags to set. Tags that others added are kept.",
        max_length=MOST_TAGS,
        rules=[
            Rule(f"self.all(key, !key.startsWith('{TAG_PREFIX}') && !key.startsWith('aws:'))", RESERVED_TAGS)
        ],
    ),
    Members(),
]


def visible_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that a spec may hold."""
    return {key: value for key, value in tags.items() if not key.startswith((TAG_PREFIX, "aws:"))}


def tag_list(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]
