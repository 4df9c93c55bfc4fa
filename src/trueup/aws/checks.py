"""The read-only check that an AWS controller must pass, as leader or as standby."""

from typing import Any

from trueup.aws.caller import Caller
from trueup.aws.errors import AwsError, ErrorClass
from trueup.aws.kinds import AwsKind
from trueup.aws.settings import AwsSettings
from trueup.runtime.context import ControllerContext
from trueup.runtime.definitions import Job
from trueup.runtime.outcomes import FatalError


def access_check(kind: type[AwsKind[Any, Any]]) -> Job:
    async def check(ctx: ControllerContext) -> None:
        aws = ctx.use(Caller)
        try:
            await aws.identity(fresh=True)
            await kind.probe(aws, ctx.use(AwsSettings))
        except AwsError as error:
            # Throttling and outages pass by themselves, and a restart would not help.
            if error.error_class in (ErrorClass.CREDENTIALS, ErrorClass.DENIED):
                raise FatalError(str(error)) from error
            raise

    return check
