"""Every name that is claimed or has an ownership record, each judged as `trueup explain` would."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueup import Settings
from trueup.aws.settings import AwsSettings
from trueup.dns.model.filters import is_managed_name
from trueup.dns.model.records import is_valid_length
from trueup.dns.provider import ProviderError
from trueup.dns.settings import domain
from trueup.operations.connection.session import open_session
from trueup.operations.dns.explain import Explanation, NameSurvey, explain_name

_WORST_FIRST = ("not-published", "unknown", "published")


def dns_name(text: str) -> str:
    bare = text.strip().removeprefix("*.")
    name = "*." * (bare != text.strip()) + domain(bare)
    if not is_valid_length(name):
        raise ValueError(f"{text!r} has an empty or over-long part")
    return name


@dataclass(frozen=True)
class Names:
    # The worst first.
    explanations: Sequence[Explanation] = ()
    unknowns: Sequence[str] = ()
    settings_origin: str = ""
    # False if no operator is known to run the controller, so that nothing was read.
    is_managed: bool = True

    def matching(self, text: str) -> list[Explanation]:
        def said(each: Explanation) -> str:
            return " ".join([each.name, *(claimant.source for claimant in each.claimants)])

        return [each for each in self.explanations if text.strip().lower() in said(each)]


async def read_name(settings: Settings, name: str) -> Explanation:
    async with open_session(settings, AwsSettings()) as session:
        return await explain_name(session, name)


async def read_names(settings: Settings) -> Names:
    async with open_session(settings, AwsSettings()) as session:
        if not (session.install and session.install.runs("dns")):
            return Names(settings_origin=session.settings_origin, is_managed=False)
        survey = await NameSurvey.read(session, None)
        claims, unknowns = survey.claims, survey.unknowns
        names = {name for ref in claims.objects for name in claims.names_of(ref)}
        for zone in dict.fromkeys(zone for zones in survey.zones.by_account.values() for zone in zones):
            try:
                names.update(await survey.zones.names_in(zone))
            except ProviderError as error:
                unknowns.append(f"{zone} cannot be read: {error}")
        found = [
            await survey.explain(name)
            for name in sorted(names)
            if is_managed_name(name, survey.access.settings)
        ]
        ours = (each for each in found if each.claimants or any(record.owner for record in each.records))
        ordered = sorted(ours, key=lambda each: _WORST_FIRST.index(each.verdict))
        return Names(ordered, [*survey.access.lookup.unknowns, *unknowns], session.settings_origin)
