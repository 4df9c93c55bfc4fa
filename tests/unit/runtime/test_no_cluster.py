"""The helpers with which authors test without a cluster, on the example operator."""

import runpy
from types import SimpleNamespace

import pytest
from support.paths import EXAMPLES

import trueup
from trueup import k8s
from trueup.testing import admit, assert_round_trips, reconcile_once

example = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "website.py"), run_name=__name__))


def site(**spec):
    return example.Website(
        metadata=trueup.Metadata(name="shop"), spec=example.WebsiteSpec(**{"image": "a"} | spec)
    )


def test_a_pass_shows_its_status_children_and_events():
    given = site(config_map="colours")
    stalled = reconcile_once(example.operator, given)
    assert (stalled.state, stalled.reason, stalled.children) == ("Stalled", "ConfigMissing", [])
    assert stalled.events == [("ConfigMissing", "create the ConfigMap colours", True)]
    assert stalled.obj.status.condition("Ready").status == "False" and not given.status.conditions

    config = trueup.ConfigMap(metadata=trueup.Metadata(name="colours"), data={"a": "b"})
    rolling = reconcile_once(example.operator, given, config)
    pods = rolling.child(k8s.Deployment)
    assert (rolling.state, pods.metadata.owner_references[0].name) == ("Reconciling", "shop")

    pods.status = k8s.apps.DeploymentStatus(observedGeneration=1, readyReplicas=1)
    done = reconcile_once(example.operator, rolling.obj, config, pods)
    assert (done.state, done.obj.status.replicas, done.error) == ("Ready", 1, None)


async def test_finalizers_threads_and_services_work_and_the_client_does_not():
    operator = trueup.Operator("other")

    def finalize(obj, ctx):
        return trueup.Requeue(ctx.use(int)) if obj.spec.replicas else None

    @operator.controller(example.Website, finalize=finalize)
    async def reconcile(obj, ctx):
        await ctx.client.get(trueup.Secret, "a")

    waiting = reconcile_once(operator, site(), deleted=True, provide=[7])
    assert (waiting.state, waiting.requeue_after) == ("Reconciling", 7)
    assert reconcile_once(operator, site(replicas=0), deleted=True).state == "Deleted"
    with pytest.raises(AssertionError, match=r"ctx\.client\.get needs an API server"):
        reconcile_once(operator, site())


def test_webhooks_are_asked_in_order():
    created = admit(example.operator, site(image="a:latest"))
    assert (created.refusal, len(created.warnings)) == (None, 1)
    assert "example.com/team" in created.obj.metadata.labels
    assert "cannot be removed" in admit(example.operator, site(), old=site(config_map="a")).refusal
    as_old = admit(example.operator, example.downgrade(site()), old=example.downgrade(site(config_map="a")))
    assert "cannot be removed" in as_old.refusal and type(as_old.obj) is example.OldWebsite


def test_a_webhook_that_returns_its_verdict_is_an_error():
    operator = trueup.Operator("other")
    operator.validate(example.Website, name="no")(lambda obj, ctx: False)
    with pytest.raises(TypeError, match="returns nothing"):
        admit(operator, site())


def forgets_the_config(new):
    old = example.downgrade(new)
    old.spec.config_map = None
    return old


def forgets_the_status(new):
    return example.OldWebsite(metadata=new.metadata, spec=example.downgrade(new).spec)


def forgets_the_metadata(new):
    return example.OldWebsite(metadata=trueup.Metadata(), spec=example.downgrade(new).spec)


def cuts_the_image(new):
    old = example.downgrade(new)
    old.spec.image = old.spec.image[:63]
    return old


def keeps_text_in_a_label(new):
    new.metadata.labels["a"] = new.spec.image
    return example.downgrade(new)


def needs_a_whole_object(new):
    return example.downgrade(new) if new.spec.image[0] else None


@pytest.mark.parametrize(
    ("from_hub", "finding"),
    [
        (forgets_the_config, "spec.configMap was"),
        (forgets_the_status, "status"),
        (forgets_the_metadata, "must pass on the object's metadata"),
        (cuts_the_image, "spec.image was"),
        (keeps_text_in_a_label, "label"),
        (needs_a_whole_object, "IndexError"),
    ],
)
def test_a_conversion_that_loses_something_is_found(from_hub, finding):
    assert_round_trips(example.operator, site(), generated=20)
    operator = trueup.Operator("other")
    operator.add_version(example.OldWebsite, hub=example.Website, to_hub=example.upgrade, from_hub=from_hub)
    with pytest.raises(AssertionError, match=finding):
        assert_round_trips(operator)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"operations": ["delete"]}, "must be a list of CREATE, UPDATE, DELETE"),
        ({"failure_policy": "fail"}, "must be Fail or Ignore"),
        ({"labels": "size>1"}, "no < or >"),
        ({"name": "A b"}, "lower-case letters"),
    ],
)
def test_a_mistaken_webhook_is_refused_where_it_is_declared(options, error):
    with pytest.raises(trueup.TrueupError, match=error):
        trueup.Operator("other").validate(example.Website, **options)(example.check_site)


def test_a_null_in_a_mapping_survives_a_conversion():
    class Old(trueup.Resource, kind="Chart", group="example.com", version="v1"):
        values: dict

    class Chart(Old, group="example.com", version="v2"):
        pass

    def operator_that(carries):
        operator = trueup.Operator("other")
        operator.add_version(
            Old,
            hub=Chart,
            to_hub=lambda old: Chart(metadata=old.metadata, values=carries(old.values)),
            from_hub=lambda new: Old(metadata=new.metadata, values=new.values),
        )
        return operator

    example = Old(metadata=trueup.Metadata(name="a"), values={"probe": None})
    assert_round_trips(operator_that(dict), example, generated=0)
    with pytest.raises(AssertionError, match=r"values\.probe was None"):
        assert_round_trips(operator_that(lambda values: {}), example, generated=0)
