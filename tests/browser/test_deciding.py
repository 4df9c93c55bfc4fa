"""Deciding Holds in a browser, with an operator behind them."""

import contextlib
import math

from playwright.async_api import expect
from support.aws_operator import aws_operator, install_crds, operator_writes
from support.browser import served_by
from support.clocks import StoppedDelays
from support.rbac import ServiceAccount

from trueup.aws.s3.spec import Bucket
from trueup.guards.holds import Hold

NAMES = ("one", "two", "three", "four")


def ui(cluster, *flags, kubeconfig=None):
    return served_by("ui", "--kubeconfig", kubeconfig or cluster.kubeconfig, "-n", cluster.namespace, *flags)


def deleted(aws):
    return [call.params["Bucket"] for call in operator_writes(aws) if call.operation == "DeleteBucket"]


@contextlib.asynccontextmanager
async def held(cluster):
    """The deletion of four buckets is held, and a fifth is still declared."""
    delays = StoppedDelays()
    async with aws_operator(cluster, "bucket", clock=delays.clock, deletion_delay=0.2):
        for name in (*NAMES, "five"):
            await cluster.create(Bucket, name, {"name": f"bucket-{name}"})
        for name in (*NAMES, "five"):
            await cluster.ready(Bucket, name)
        for name in NAMES:
            await cluster.delete(Bucket, name)
            await cluster.reason(Bucket, name, "DeletionDelayed")
        delays.end()
        for name in NAMES:
            await cluster.reason(Bucket, name, "MassDeletion")
        yield


async def review(page, url):
    """Opens the one Hold, and gives its name."""
    await page.goto(url)
    await page.get_by_role("link", name="Review the plan").click()
    await expect(page.locator("#live")).to_have_text("live")
    return await page.get_by_role("heading", level=1).inner_text()


async def test_a_partial_approval_reaches_aws_and_the_history(cluster, aws, page):
    async with held(cluster), ui(cluster) as url:
        name = await review(page, url)
        await page.get_by_label("All").uncheck()
        await page.get_by_label("bucket-two").check()
        await page.get_by_label("Reason").fill("<b>unused</b>")
        await expect(page.locator("#commands")).to_contain_text(f"--only bucket/{cluster.namespace}/two")
        await page.get_by_role("button", name="Approve").click()
        await expect(page.locator("#refusal")).to_contain_text(f"type {name} first")
        await expect(page.locator("#commands")).to_contain_text(f"--only bucket/{cluster.namespace}/two")
        await expect(page.get_by_label("All")).not_to_be_checked()
        assert deleted(aws) == []

        await page.get_by_label("To approve, type").fill(name)
        await page.get_by_role("button", name="Approve").click()
        await expect(page.get_by_role("status")).to_contain_text("3 more stay held")
        await cluster.gone(Bucket, "two")
        await expect(page.locator("[id^=past-]")).to_contain_text("<b>unused</b>")

        await expect(page.locator("main")).to_contain_text("destroys 3")
        await review(page, url)
        await page.get_by_role("button", name="Reject").click()
        for each in NAMES:
            await cluster.gone(Bucket, each)
    assert deleted(aws) == ["bucket-two"]


async def test_a_plan_that_changed_meanwhile_is_refused(cluster, aws, page):
    async with held(cluster), ui(cluster) as url:
        await page.route("**/changes", lambda route: None)  # As in the moment before the page hears of it.
        await page.goto(url)
        await page.get_by_role("link", name="Review the plan").click()
        name = await page.get_by_role("heading", level=1).inner_text()
        await page.get_by_label("To approve, type").fill(name)
        await cluster.delete(Bucket, "five")
        await cluster.reason(Bucket, "five", "MassDeletion")
        await page.get_by_role("button", name="Approve").click()
        await expect(page.locator("main")).to_contain_text("Nothing was decided")

        await page.unroute("**/changes")
        name = await review(page, url)
        await page.get_by_label("To approve, type").fill(name)
        await cluster.annotate(Bucket, "one", {"trueup.dev/deletion-policy": "retain"})
        await expect(page.locator("#stale")).to_contain_text("its plan changed")
        await expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    assert deleted(aws) == []


async def test_a_rejection_that_came_meanwhile_is_not_overridden(cluster, aws, page):
    async with held(cluster):
        pass
    async with ui(cluster) as url:
        name = await review(page, url)
        await page.get_by_label("To approve, type").fill(name)
        digest = (await cluster.get(Hold, name))["spec"]["digest"]
        await cluster.patch(Hold, name, {"spec": {"rejected": digest}})
        await page.get_by_role("button", name="Approve").click()
        await expect(page.locator("#refusal")).to_contain_text("someone has answered it")
    assert "approved" not in (await cluster.get(Hold, name))["spec"]


async def test_one_kind_that_fails_is_a_gap_and_no_outage(cluster, page, proxy):
    await install_crds(cluster)
    proxy.fail(500, path="*/buckets", times=math.inf)
    async with ui(cluster, kubeconfig=proxy.kubeconfig) as url:
        await page.goto(url)
        await expect(page.locator("#gaps")).to_contain_text("buckets.aws.trueup.dev")


async def test_an_update_keeps_what_was_typed_and_an_outage_is_said(cluster, aws, page, proxy):
    async with held(cluster), ui(cluster, kubeconfig=proxy.kubeconfig) as url:
        await page.set_viewport_size({"width": 800, "height": 300})
        name = await review(page, url)
        await page.get_by_label("bucket-two").uncheck()
        await page.get_by_label("Reason").fill("half a thou")
        scrolled = await page.evaluate("scrollY")

        proxy.fail(503, times=math.inf)
        proxy.cut_watches()
        await expect(page.locator("#stale")).to_contain_text("The cluster cannot be reached")
        await expect(page.get_by_role("button", name="Approve")).to_be_disabled()
        proxy.clear_faults()
        await expect(page.locator("#stale")).to_be_hidden()

        await expect(page.get_by_label("Reason")).to_be_focused()
        await expect(page.get_by_label("Reason")).to_have_value("half a thou")
        await expect(page.get_by_label("bucket-two")).not_to_be_checked()
        assert await page.evaluate("scrollY") == scrolled > 0
        await page.keyboard.press("Enter")
        assert "decisions" not in (await cluster.get(Hold, name))["spec"]
    await expect(page.locator("#stale")).to_contain_text("Not current")


async def test_rbac_is_the_only_authority(control_plane, cluster, aws, page):
    user = await ServiceAccount.create(control_plane, cluster, "viewer")
    async with held(cluster), ui(cluster, kubeconfig=user.kubeconfig) as url:
        await page.goto(url)
        for link in ("Overview", "Holds", "Resources"):
            await page.get_by_role("link", name=link).click()
            await expect(page.locator("#gaps")).to_contain_text("not the whole picture")
            await expect(page.locator(".empty, main .badge.good")).to_have_count(0)

        await user.grant(cluster.namespace, Hold, verbs=("get", "list", "watch"))
        await page.get_by_role("link", name="Holds").click()
        await page.locator("article a").click()
        await page.get_by_role("button", name="Reject").click()
        await expect(page.locator("#refusal")).to_contain_text("cannot patch")


async def test_markup_stays_text_and_pages_follow_the_cluster(cluster, page):
    markup = '<img src=x onerror="alert(1)"></p>'
    await install_crds(cluster)
    async with ui(cluster) as url:
        await page.goto(url)
        await page.get_by_role("link", name="Holds").click()
        await expect(page.locator("main")).to_contain_text("No plan waits for approval")
        spec = {
            "reason": "MassDeletion",
            "summary": markup,
            "digest": "0",
            "plan": [f"delete Bucket {markup}"],
        }
        await cluster.create(Hold, "marked", spec)
        await expect(page.locator("article")).to_contain_text(markup)
        await page.get_by_role("link", name="marked").click()
        await expect(page.locator("[id^=change-]")).to_contain_text(markup)
        await expect(page.locator("main img")).to_have_count(0)

        await cluster.create(Bucket, "marked", {"name": "marked"}, annotations={"trueup.dev/paused": markup})
        await page.get_by_role("link", name="Resources").click()
        await expect(page.locator("#gaps")).to_contain_text("no operator is reporting")
        await page.get_by_role("link", name="marked").click()
        await expect(page.locator("aside")).to_contain_text(markup)
        await expect(page.locator("main img")).to_have_count(0)


async def test_requests_from_elsewhere_and_read_only_changes_are_refused(cluster, aws, page):
    async def status(method, address, **headers):
        form = {"answer": "reject", "shown": shown} if method == "POST" else None
        return (await page.request.fetch(address, method=method, headers=headers, form=form)).status

    async with held(cluster), ui(cluster) as url, ui(cluster, "--read-only") as read_only:
        origin = url.partition("/?")[0]
        assert [await status("GET", origin + path) for path in ("/", "/?token=x", "/changes")] == [403] * 3
        name = await review(page, url)
        hold, shown = page.url, await page.locator("[name=shown]").get_attribute("value")
        (cookie,) = await page.context.cookies()
        assert (cookie["sameSite"], cookie["httpOnly"]) == ("Strict", True) and "token" not in hold
        assert await status("GET", hold, Host="attacker.example") == 403
        assert await status("POST", hold) == await status("POST", hold, Origin="http://127.0.0.1:1") == 403
        assert await status("GET", f"{hold}?answer=reject&shown={shown}") == 200

        await review(page, read_only)
        await expect(page.locator("main button")).to_have_count(0)
        assert await status("POST", page.url, Origin=read_only.partition("/?")[0]) == 403
        assert "decisions" not in (await cluster.get(Hold, name))["spec"]

        assert await status("POST", hold, Origin=origin) == 200
        await cluster.gone(Bucket, "one")
    assert deleted(aws) == []
