"""What RDS decides about a volume's speed, and which figures a request may hold. All of it is pure."""

from collections.abc import Iterator

from msgspec.structs import replace

from trueup.aws.rds.spec import DBInstanceSpec

FIELDS = ("allocatedStorage", "storageType", "iops", "storageThroughput")
# gp3's IOPS and MiB/s, below and from the size at which RDS stripes the volume.
_SMALL, _STRIPED = (3000, 125), (12000, 500)


def type_of(spec: DBInstanceSpec) -> str:
    return (spec.storage_type or "").lower()


def is_small_gp3(spec: DBInstanceSpec) -> bool:
    """Such a volume reports its baseline, yet refuses a request that has it. SQL Server has none."""
    threshold = 0 if "sqlserver" in spec.engine.lower() else 200 if "oracle" in spec.engine.lower() else 400
    return type_of(spec) == "gp3" and (spec.allocated_storage or 0) < threshold


def baseline(spec: DBInstanceSpec) -> tuple[int, int]:
    """The IOPS and the throughput that a gp3 volume of this size has at least."""
    return _SMALL if is_small_gp3(spec) or "sqlserver" in spec.engine.lower() else _STRIPED


def raised(present: int, wanted: int) -> int:
    """RDS raises a size, or IOPS, by a tenth at least."""
    return max(wanted, -(-present * 11 // 10)) if wanted > present else present


def as_reported(state: DBInstanceSpec) -> DBInstanceSpec:
    """A pending change of size or type does not show the figures that come with it."""
    iops, throughput = state.iops, None
    if is_small_gp3(state):
        iops, throughput = _SMALL
    elif type_of(state) == "gp3":
        least = baseline(state)
        iops, throughput = max(iops or 0, least[0]), max(state.storage_throughput or 0, least[1])
    elif type_of(state) not in ("io1", "io2"):
        iops = None
    return replace(state, iops=iops, storage_throughput=throughput)


def wanted(spec: DBInstanceSpec, state: DBInstanceSpec | None) -> DBInstanceSpec:
    """A baseline in the spec follows the volume as that grows or changes type."""
    volume = spec
    if state is not None:
        size = raised(state.allocated_storage or 0, spec.allocated_storage or 0)
        volume = replace(spec, allocated_storage=size, storage_type=spec.storage_type or state.storage_type)
    iops, throughput = spec.iops, spec.storage_throughput
    if type_of(volume) == "gp3":
        least = baseline(volume)
        iops, throughput = iops and max(iops, least[0]), throughput and max(throughput, least[1])
        return replace(spec, iops=iops, storage_throughput=throughput)
    if type_of(volume) in ("gp2", "standard") and iops in (_SMALL[0], _STRIPED[0]):
        iops = None
    is_baseline = type_of(volume) and throughput in (_SMALL[1], _STRIPED[1])
    return replace(spec, iops=iops, storage_throughput=None if is_baseline else throughput)


def chosen(state: DBInstanceSpec) -> DBInstanceSpec:
    """Without gp3's baseline. RDS takes the two figures together, so they stay or go together."""
    if type_of(state) == "gp3" and (state.iops, state.storage_throughput) == baseline(state):
        return replace(state, iops=None, storage_throughput=None)
    return state


def problems(spec: DBInstanceSpec, iops: int | None, throughput: int | None) -> Iterator[str]:
    """Why RDS would refuse these figures for the volume of `spec`."""
    kind, is_small = type_of(spec), is_small_gp3(spec)
    if kind in ("io1", "io2") and not spec.iops:
        yield f"{kind} storage needs iops. Add it"
    if iops and (kind in ("gp2", "standard") or (is_small and iops != _SMALL[0])):
        yield f"iops cannot be set for {spec.allocated_storage} GiB of {kind}. Remove it"
    if throughput and (kind != "gp3" or (is_small and throughput != _SMALL[1])):
        yield f"storageThroughput cannot be set for {spec.allocated_storage} GiB of {kind}. Remove it"
