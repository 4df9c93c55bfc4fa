"""The simulated services."""

from trueup.sandbox.aws.eks import Eks
from trueup.sandbox.aws.rds import Rds
from trueup.sandbox.aws.route53 import Route53
from trueup.sandbox.aws.s3 import S3
from trueup.sandbox.aws.service import Service
from trueup.sandbox.aws.sts import Sts

SERVICES: tuple[type[Service], ...] = (
    Eks,
    S3,
    Rds,
    Route53,
    Sts,
)
