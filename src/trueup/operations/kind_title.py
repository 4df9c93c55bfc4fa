"""What text and commands call a kind."""

_GENERATED = ".aws.trueup.dev"


def is_generated_group(group: str) -> bool:
    return group.endswith(_GENERATED)


def kind_title(kind: str, group: str | None) -> str:
    """A generated kind has its service too, as in Bucket.s3, since its name alone may be another kind's."""
    return f"{kind}.{group.removesuffix(_GENERATED)}" if group and is_generated_group(group) else kind
