"""A seeded sample of what `make conformance` runs for every type."""

import random

from conformance.lives import EXCEPTIONS, live_through

from trueup.aws.cloudcontrol.generate import generated_kind
from trueup.aws.cloudcontrol.schema import catalog


async def test_a_sample_of_types_is_created_left_alone_updated_and_deleted(cluster, aws):
    sample = map(catalog.known_type, random.Random(0).sample(catalog.known_names(), 12))
    kinds = [generated_kind(of) for of in sample if of.is_manageable]
    outcomes = await live_through(cluster, aws, kinds, seed=0)
    assert {name: outcome for name, outcome in outcomes.items() if outcome not in EXCEPTIONS} == {}
    assert list(outcomes.values()).count("") >= 6
