"""A small operator for watch tests, and ways to read its health."""

from support.cluster import eventually

import trueup


class PlantSpec(trueup.Model):
    size: int


class PlantStatus(trueup.Status):
    seen: int | None = None


class Plant(trueup.Resource, group="watches.test.trueup.dev", version="v1"):
    spec: PlantSpec
    status: PlantStatus = trueup.field(default_factory=PlantStatus)


async def copy_size(plant, ctx):
    plant.status.seen = plant.spec.size


def plant_operator(reconcile=copy_size, **options):
    operator = trueup.Operator("plant")
    operator.controller(Plant, **options)(reconcile)
    return operator


def scope(report, name):
    """The scope of that name below `report`, or None."""
    found = (child if child.name == name else scope(child, name) for child in report.children)
    return next(filter(None, found), None)


async def until_state(running, name, state):
    def reached():
        found = scope(running.health(), name)
        return found if found and found.state == state else None

    return await eventually(reached, 15)


async def until_seen(cluster, name, size, namespace=None):
    await cluster.until(Plant, name, lambda obj: obj.get("status", {}).get("seen") == size, namespace, 15)
