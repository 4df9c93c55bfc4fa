"""A database's passwords: reads them from Secrets, and sets one that has changed. It never shows one."""

from dataclasses import dataclass, field
from typing import Any, Literal

from trueup import Context, Observation, PermanentError
from trueup.aws.client.caller import Caller
from trueup.aws.fields.secrets import has_same_key, read_key, record_of
from trueup.aws.rds import creation
from trueup.aws.rds.api import Instance
from trueup.aws.rds.planning import choices, progress, rules
from trueup.aws.rds.spec import DBInstance, DBInstanceSpec, SecretKey
from trueup.ext import Change, Clock, Repair

# The record of a database whose password did not come from a Secret.
NO_SECRET = "none"


@dataclass(frozen=True)
class Password:
    text: str = field(repr=False)
    # The Secret and its version, which is what release 0.1.0 recorded.
    version: str


async def read_password(obj: DBInstance, reference: SecretKey, ctx: Context) -> Password:
    secret, place = await read_key(ctx, obj.metadata.namespace, reference.name, reference.key, "the password")
    value = secret.data[reference.key]
    if not (value.isascii() and value.decode().isprintable()):
        raise PermanentError(f"{place} must be printable ASCII. Look for a final newline", reason="Invalid")
    meta = secret.metadata
    return Password(value.decode(), f"{meta.name}/{reference.key}@{meta.uid}/{meta.resource_version}")


def compare(recorded: str | None, record: str, password: Password) -> Literal["same", "changed", "unknown"]:
    """With no record the instance was adopted. One under another key, or from 0.1.0, may prove nothing."""
    if recorded is None or recorded in (record, password.version):
        return "same"
    return "changed" if has_same_key(recorded, record) or recorded == NO_SECRET else "unknown"


async def add_to(
    request: dict[str, Any], obj: DBInstance, spec: DBInstanceSpec, ctx: Context, *, master: bool
) -> str:
    """Puts the passwords into a request, and returns the record of the master password."""
    if "TdeCredentialArn" in request and (reference := spec.tde_credential_password):
        request["TdeCredentialPassword"] = (await read_password(obj, reference, ctx)).text
    if not (master and spec.master_user_password):
        return NO_SECRET
    password = await read_password(obj, spec.master_user_password, ctx)
    request["MasterUserPassword"] = password.text
    return await record_of(password.text, obj, ctx)


async def rotation(
    aws: Caller, obj: DBInstance, spec: DBInstanceSpec, observed: Observation[DBInstanceSpec], ctx: Context
) -> Repair | None:
    """The write that sets the master password, if the Secret has changed since it was last set."""
    status, reference = obj.status, spec.master_user_password
    instance: Instance = observed.details
    if reference is None:
        status.password_source = NO_SECRET
        return None
    is_inherited = progress.PASSWORD in choices.inherited(spec, instance)
    if is_inherited or status.modification or not rules.is_modifiable(instance):
        return None
    rules.validate_login(spec, obj.metadata.namespace)
    password = await read_password(obj, reference, ctx)
    record = await record_of(password.text, obj, ctx)
    verdict = compare(status.password_source, record, password)
    if verdict == "unknown":
        message = (
            f"Cannot tell whether the password in the Secret {reference.name} has changed since it was "
            "last set, so it is not sent. If it has, change it once more"
        )
        ctx.event("PasswordNotCompared", message, warning=True)
    if verdict != "changed":
        status.password_source = record
        return None
    if observed.state.manage_master_user_password:
        raise PermanentError(
            "RDS manages the password. To use the Secret, set manageMasterUserPassword: false",
            reason="Invalid",
        )
    if problem := creation.password_problem(password.text):
        raise PermanentError(problem, reason="Invalid")

    async def set_password() -> None:
        # RDS sets a password at once anyway, and ApplyImmediately would bring on all that is pending.
        request = {"MasterUserPassword": password.text, "ApplyImmediately": False}
        await aws.call(
            "rds", "ModifyDBInstance", DBInstanceIdentifier=spec.db_instance_identifier.lower(), **request
        )
        status.password_source = record
        status.modification = progress.accepted(
            instance, [progress.PASSWORD], ctx.use(Clock).now(), immediately=False
        )
        ctx.event("PasswordChanged", f"Set the master password from the Secret {reference.name}")

    return Repair(Change("masterUserPassword", status.password_source, record), set_password, "rotate")
