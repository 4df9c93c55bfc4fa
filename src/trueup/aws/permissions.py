"""The IAM action behind each API operation."""

# Operations whose action is not spelt like them.
_RENAMED: dict[tuple[str, str], str] = {}
_READS = ("Get", "List", "Describe", "Head", "AssumeRole")


def iam_action(service: str, operation: str) -> str:
    return f"{service}:{_RENAMED.get((service, operation), operation)}"


def is_write(operation: str) -> bool:
    return not operation.startswith(_READS)
