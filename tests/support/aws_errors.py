"""Reads the error that an SDK call ends in."""

import pytest
from botocore.exceptions import ClientError


async def refusal(call):
    """The code, HTTP status and message."""
    with pytest.raises(ClientError) as caught:
        await call
    response = caught.value.response
    error = response["Error"]
    return error["Code"], response["ResponseMetadata"]["HTTPStatusCode"], error["Message"]


async def error_code(call):
    return (await refusal(call))[0]
