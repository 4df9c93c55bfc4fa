"""S3. Names are global, so every account's instance works on one registry. Begin with `buckets.py`."""

from trueup.sandbox.aws.calls import Call
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.identity import DEFAULT_ACCOUNT
from trueup.sandbox.aws.s3.buckets import Buckets, Objects, Registry
from trueup.sandbox.aws.s3.configurations import Configurations
from trueup.sandbox.aws.s3.settings import Settings
from trueup.sandbox.aws.service import Service, World
from trueup.sandbox.aws.wire import Violation


class S3(Service):
    name = "s3"
    regional = False

    def __init__(self, world: World, account: str, region: str) -> None:
        super().__init__(world, account, region)
        home = account == DEFAULT_ACCOUNT
        self.registry: Registry = Registry(self.clock) if home else world.service("s3").registry
        self.buckets = Buckets(self, self.registry)
        self.parts += [
            self.buckets,
            Settings(self.buckets, self.clock),
            Configurations(self.buckets),
            Objects(self.buckets),
        ]

    def permission(self, call: Call) -> tuple[str, str]:
        return f"s3:{call.operation}", f"arn:aws:s3:::{call.params.get('Bucket', '*')}"

    def refusal(self, call: Call, violation: Violation) -> AwsError:
        if violation.path.endswith(".LocationConstraint"):
            return AwsError("InvalidLocationConstraint", "The specified location-constraint is not valid")
        in_body = violation.path.count(".") > 1
        return AwsError("MalformedXML" if in_body else "InvalidArgument", str(violation))
