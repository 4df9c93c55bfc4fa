"""`trueup iam-policy`."""

from typing import Any

import click

from trueup import Settings
from trueup.aws import iam
from trueup.aws.route53.settings import Route53Settings
from trueup.aws.settings import AwsSettings
from trueup.cli.flags.settings import settings_from, with_flags
from trueup.cli.render.output import echo_json
from trueup.operations.types import with_generated


@with_flags(iam.PolicyScope)
@with_flags(Route53Settings, "zone_id_filters")
@with_flags(AwsSettings, "aws_types")
@with_flags(Settings, "controllers")
@click.command()
@click.option("--no-delete", is_flag=True, help="Leave out the actions that delete a resource.")
def iam_policy(no_delete: bool, **flags: Any) -> None:
    """Print the least IAM policy for the controllers, by default all but preflight.

    With --no-delete, use the deletion policy retain. DNS is not affected, because Route 53 changes a record
    by deleting and creating it in one batch; use --policy upsert-only there.
    """
    controllers = with_generated(
        settings_from(Settings, flags).controllers, settings_from(AwsSettings, flags)
    )
    zone_ids = settings_from(Route53Settings, flags).zone_id_filters
    scope = settings_from(iam.PolicyScope, flags)
    echo_json(policy := iam.iam_policy(controllers, no_delete=no_delete, zone_ids=zone_ids, scope=scope))
    if (size := iam.size_of(policy)) > iam.MOST_CHARACTERS:
        click.echo(
            f"warning: the policy has {size} characters, and IAM allows a managed policy "
            f"{iam.MOST_CHARACTERS}. Print one for each controller with --controllers, and attach them all.",
            err=True,
        )
