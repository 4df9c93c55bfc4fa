"""The server's side of AWS's query, rest-json and rest-xml protocols, driven by botocore's models."""

from trueup.sandbox.aws.wire.messages import Request, Response
from trueup.sandbox.aws.wire.models import Operation, load_model
from trueup.sandbox.aws.wire.replies import encode_error, encode_reply
from trueup.sandbox.aws.wire.requests import decode_request
from trueup.sandbox.aws.wire.routing import find_operation
from trueup.sandbox.aws.wire.validation import Violation, validate_reply, validate_request

__all__ = [
    "Operation",
    "Request",
    "Response",
    "Violation",
    "decode_request",
    "encode_error",
    "encode_reply",
    "find_operation",
    "load_model",
    "validate_reply",
    "validate_request",
]
