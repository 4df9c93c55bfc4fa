"""The hosted zones of AWS's own host names, which an alias must name."""

CLOUDFRONT_ZONE = "Z2FDTNDATAQYW2"
_BY_SUFFIX = {
    "us-east-1.elb.amazonaws.com": "Z35SXDOTRQ7X7K",
    "eu-west-1.elb.amazonaws.com": "Z32O12XQLNTSW2",
    "elb.us-east-1.amazonaws.com": "Z26RNL4JYFTOTI",
    "cloudfront.net": CLOUDFRONT_ZONE,
    "awsglobalaccelerator.com": "Z2BJ6XQ5FK7U4H",
}


def alias_zone_of(hostname: str) -> str | None:
    labels = hostname.split(".")
    suffixes = (".".join(labels[start:]) for start in range(1, len(labels)))
    return next((_BY_SUFFIX[suffix] for suffix in suffixes if suffix in _BY_SUFFIX), None)
