"""The smallest operator. Run it with: trueup run examples/widget.py"""

import trueup


class WidgetSpec(trueup.Model):
    size: int
    note: str | None = None


class WidgetStatus(trueup.Status):
    seen: int | None = None


class Widget(trueup.Resource, group="example.com", version="v1"):
    spec: WidgetSpec
    status: WidgetStatus = trueup.field(default_factory=WidgetStatus)


operator = trueup.Operator("widget")


@operator.controller(Widget)
async def reconcile(widget: Widget, ctx: trueup.Context) -> None:
    widget.status.seen = widget.spec.size
