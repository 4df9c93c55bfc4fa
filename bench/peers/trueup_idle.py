"""A Widget operator that writes nothing. With --webhook-cert-dir, the benchmark gives it a webhook."""

import sys

import trueup


class WidgetSpec(trueup.Model):
    size: int
    note: str | None = None


class Widget(trueup.Resource, group="example.com", version="v1"):
    spec: WidgetSpec


operator = trueup.Operator("widget")


@operator.controller(Widget)
async def reconcile(widget, ctx):
    pass


async def check_size(widget, ctx):
    if widget.spec.size < 0:
        raise trueup.Refused("spec.size is negative")


if any(argument.startswith("--webhook-cert-dir") for argument in sys.argv):
    operator.validate(Widget)(check_size)
