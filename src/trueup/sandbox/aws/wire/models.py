"""botocore's service models, loaded on first use."""

from functools import cache
from typing import Any, TypeAlias

# botocore has no type information; these names say which of its classes is meant.
Model: TypeAlias = Any
Operation: TypeAlias = Any
Shape: TypeAlias = Any

_PROTOCOLS = ("query", "rest-json", "rest-xml")


@cache
def _loader() -> Any:
    from botocore.loaders import Loader

    # Not a session's loader: clients edit the models they load, and users can override them.
    return Loader(extra_search_paths=[Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)


@cache
def load_model(service: str) -> Model | None:
    """None if botocore has no such service, or it speaks another protocol."""
    from botocore.model import ServiceModel

    if service not in _loader().list_available_services("service-2"):
        return None
    model = ServiceModel(_loader().load_service_model(service, "service-2"), service)
    return model if model.protocol in _PROTOCOLS else None


def members(shape: Shape | None) -> dict[str, Shape]:
    return {} if shape is None else dict(shape.members)


def wire_name(shape: Shape, default: str) -> str:
    return str(shape.serialization.get("name", default))


def location(shape: Shape) -> str | None:
    """Where a member travels, if not in the body."""
    where: str | None = shape.serialization.get("location")
    return where


def is_flattened(shape: Shape) -> bool:
    return bool(shape.serialization.get("flattened"))
