"""What a resource reports, for its status, references and exports. Pure."""

import re
from collections.abc import Mapping

from trueup.aws.cloudcontrol.schema import quirks
from trueup.aws.cloudcontrol.schema.paths import Path, Properties, value_at
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType, as_text

_SECRET = re.compile(
    r"(Secret|Password|Passphrase|(Private|Access|Api|Stream|Activation)Key|ActivationCode|WebhookUrl"
    r"|(?<!Client)Token|Credentials?)(Value|Output)?$"
)
_LONGEST_IN_A_STATUS = 4096


def is_secret(of: ResourceType, path: Path) -> bool:
    """No schema marks a readable value as secret, so its name must tell."""
    return _SECRET.search(path[-1]) is not None or ".".join(path) in quirks.SECRET.get(of.name, ())


def names(of: ResourceType) -> list[str]:
    return [".".join(path) for path in of.attributes if not is_secret(of, path)]


def values(of: ResourceType, properties: Properties, *, with_secrets: bool = False) -> dict[str, str]:
    found = {
        path: value_at(properties, path) for path in of.attributes if with_secrets or not is_secret(of, path)
    }
    texts = {".".join(path): as_text(value) for path, value in found.items() if value is not None}
    return {name: text for name, text in texts.items() if with_secrets or len(text) <= _LONGEST_IN_A_STATUS}


def arn(of: ResourceType, attributes: Mapping[str, str], identifier: str) -> str | None:
    candidates = (attributes.get("Arn"), attributes.get(f"{of.kind}Arn"), identifier)
    return next((each for each in candidates if each and each.startswith("arn:")), None)
