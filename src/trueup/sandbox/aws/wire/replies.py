"""Turns a handler's reply, or its error, into an HTTP response."""

import json
import uuid
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from trueup.sandbox.aws.errors import AwsError, unmodelled_status
from trueup.sandbox.aws.wire import json_body, xml_body
from trueup.sandbox.aws.wire.messages import Request, Response
from trueup.sandbox.aws.wire.models import Model, Operation, Shape, location, members, wire_name
from trueup.sandbox.aws.wire.scalars import to_text


def encode_reply(operation: Operation, reply: dict[str, Any]) -> Response:
    model, request_id = operation.service_model, str(uuid.uuid4())
    if model.protocol == "query":
        body = _query_body(operation, reply, request_id)
    else:
        body = _rest_body(operation, reply)
    headers = _headers(model, model.protocol == "rest-json", request_id)
    response = Response(operation.http.get("responseCode", 200), headers, body)
    for name, member in members(operation.output_shape).items():
        if reply.get(name) is not None:
            _place_outside_body(response, member, wire_name(member, name), reply[name])
    return response


def encode_error(model: Model | None, request: Request, error: AwsError) -> Response:
    """Without a model, the protocol is guessed from the request."""
    service, request_id = model.service_name if model else "", str(uuid.uuid4())
    shape = model.shape_for_error_code(error.code) if model else None
    modelled_status = shape.metadata.get("error", {}).get("httpStatusCode") if shape else None
    status = error.status or modelled_status or unmodelled_status(service, error.code)
    is_json = model.protocol == "rest-json" if model else not request.is_form
    headers = _headers(model, is_json, request_id) | error.headers
    if is_json:
        headers["x-amzn-ErrorType"] = error.code
        document = {"message": error.message, **error.fields}
        body = json.dumps(document if model else {"__type": error.code, **document}).encode()
    else:
        body = _xml_error(model, shape, error, status, request_id)
    return Response(status, headers, b"" if request.method == "HEAD" else body)


def _is_s3(model: Model | None) -> bool:
    return model is not None and model.service_name == "s3"


def _headers(model: Model | None, is_json: bool, request_id: str) -> dict[str, str]:
    return {
        "Content-Type": "application/json" if is_json else "text/xml",
        "x-amz-request-id" if _is_s3(model) else "x-amzn-RequestId": request_id,
    }


def _query_body(operation: Operation, reply: dict[str, Any], request_id: str) -> bytes:
    root = Element(f"{operation.name}Response", xmlns=operation.metadata["xmlNamespace"])
    if shape := operation.output_shape:
        root.append(xml_body.build(shape, reply, shape.serialization["resultWrapper"]))
    SubElement(SubElement(root, "ResponseMetadata"), "RequestId").text = request_id
    return xml_body.serialize(root)


def _rest_body(operation: Operation, reply: dict[str, Any]) -> bytes:
    shape = operation.output_shape
    if shape is None:
        return b""
    value: Any = reply
    if payload := shape.serialization.get("payload"):
        shape, value = shape.members[payload], reply.get(payload)
        if value is None:
            return b""
        if shape.type_name in ("string", "blob"):
            return value.encode() if isinstance(value, str) else bytes(value)
    if operation.service_model.protocol == "rest-json":
        return json_body.encode(shape, value)
    if operation.name == "GetBucketLocation":
        # The model cannot express that this reply is one bare element.
        tag = "LocationConstraint"
        return xml_body.serialize(xml_body.build(shape.members[tag], reply.get(tag) or "", tag))
    if all(map(location, shape.members.values())):
        return b""
    return xml_body.serialize(xml_body.build(shape, value, wire_name(shape, shape.name)))


def _place_outside_body(response: Response, shape: Shape, name: str, value: Any) -> None:
    match location(shape):
        case "statusCode":
            response.status = value
        case "headers":
            response.headers.update({name + key: text for key, text in value.items()})
        case "header" if shape.type_name == "list":
            response.headers[name] = ",".join(to_text(shape.member, item, "rfc822") for item in value)
        case "header":
            response.headers[name] = to_text(shape, value, "rfc822")


def _xml_error(
    model: Model | None, shape: Shape | None, error: AwsError, status: int, request_id: str
) -> bytes:
    detail = Element("Error")
    if not _is_s3(model):
        SubElement(detail, "Type").text = "Sender" if status < 500 else "Receiver"
    SubElement(detail, "Code").text = error.code
    SubElement(detail, "Message").text = error.message
    for name, value in error.fields.items():
        if member := members(shape).get(name):
            detail.append(xml_body.build(member, value, wire_name(member, name)))
        else:
            SubElement(detail, name).text = str(value)
    root = detail
    if not _is_s3(model):
        root = Element("ErrorResponse")
        root.append(detail)
    SubElement(root, "RequestId").text = request_id
    return xml_body.serialize(root)
