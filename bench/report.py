"""Turns the results into the table and the chart of docs/reference/performance.md."""

_BEGIN, _END = "<!-- figures -->\n", "<!-- end of figures -->\n"
_COLOURS = {
    "trueup": "#2563eb",
    "controller-runtime": "#64748b",
    "kopf, on.event": "#94a3b8",
    "kopf, on.create": "#94a3b8",
}
_PANELS = {"wall": "Wall time, s", "cpu": "CPU, s", "mib": "Peak memory, MiB"}


def _targets(results):
    """Each is the work, the measure, its value and the most that it should be, if it has a target."""
    ours, go, leanest, usual = (results["compare"][peer] for peer in _COLOURS)
    scale, spaces, dns, idle = (results[name] for name in ("scale", "namespaces", "dns", "idle"))
    cold, edit = "10,000 Widgets from cold", "One DNS edit among 10,000"
    types, generated = results["types"], "100 generated kinds, idle"
    ui, shown = results["ui"], "`trueup ui`, 10,000 objects"
    shards, webhook = results["shards"], results["webhook"]
    growth = {name: results[name]["large"] / results[name]["small"] for name in ("headless", "held")}
    large, many, still = (
        f"{scale['count']:,} Widgets",
        "500 namespaces, 50 revoked",
        "2,000 AWS objects, idle",
    )
    return [
        (cold, "CPU ÷ kopf's with on.create", ours["cpu"] / usual["cpu"], 0.2),
        (cold, "CPU ÷ kopf's with on.event", ours["cpu"] / leanest["cpu"], 0.2),
        (cold, "CPU ÷ controller-runtime's", ours["cpu"] / go["cpu"], 1.0),
        (cold, "Wall ÷ controller-runtime's", ours["wall"] / go["wall"], 1.0),
        (cold, "Memory ÷ controller-runtime's", ours["mib"] / go["mib"], 1.0),
        (cold, "Memory ÷ kopf's with on.create", ours["mib"] / usual["mib"], 0.5),
        (cold, "Memory ÷ kopf's with on.event", ours["mib"] / leanest["mib"], 0.5),
        (cold, "Writes an object", ours["writes"] / 10_000, 1),
        ("Restart", "Writes", ours["restart_writes"], 0),
        ("Restart", "Time to ready ÷ controller-runtime's", ours["restart"] / go["restart"], 1.5),
        (
            "Restart",
            "Time until an edit is handled ÷ controller-runtime's",
            ours["restart_edit"] / go["restart_edit"],
            None,
        ),
        ("Restart", "Seconds for a consistent list", ours["consistent_list"], None),
        ("Restart", "Seconds for a cached list", ours["cached_list"], None),
        ("Edits at 50 a second", "p99 ÷ controller-runtime's", ours["p99"] / go["p99"], 1.5),
        ("An edit during a full resync", "ms above idle", ours["resync_edit"] - ours["idle_edit"], 100),
        (
            large,
            "CPU an object ÷ that at 10,000",
            scale["cpu"] / scale["count"] / (ours["cpu"] / 10_000),
            1.2,
        ),
        (large, "Added KiB an object", scale["kib_each"], 2),
        (large, "The largest replica's added memory, of 4 ÷ of 1", shards["divided"] / shards["whole"], 0.4),
        ("A validating webhook", "p99 of the request, ms", webhook["trueup"], None),
        (
            "A validating webhook",
            "p99 ÷ controller-runtime's",
            webhook["trueup"] / webhook["controller-runtime"],
            1.5,
        ),
        (many, "The others' p99 ÷ healthy", spaces["revoked_p99"] / spaces["healthy_p99"], 1.2),
        (many, "Idle CPU, % of a core", spaces["idle_percent"], 3),
        (many, "CPU while the revocations are found, %", spaces["finding_percent"], None),
        ("10,000 DNS names from cold", "Batches ÷ the fewest possible", dns["batches"] / dns["fewest"], 1.1),
        (edit, "ms until sent, slowest of 50", dns["edit_ms"], 1000),
        (edit, "Route 53 calls", dns["edit_calls"], 1),
        (edit, "CPU ÷ that among 500 names", dns["edit_cpu_ms"] / dns["small_edit_cpu_ms"], 1.5),
        ("One denied record in 1,000", "Route 53 calls", results["denied"]["calls"], 25),
        ("One EndpointSlice edit", "CPU among 1,000 headless Services ÷ among 100", growth["headless"], 1.5),
        ("A held mass deletion", "CPU an object at 1,000 ÷ at 100", growth["held"], 1.2),
        *(
            (f"A {form} file at the input limit", measure, cost[key], most)
            for form, cost in results["files"].items()
            for measure, key, most in (("CPU seconds", "cpu", 5), ("MiB", "mib", 400))
        ),
        (still, "Writes", idle["writes"], 0),
        (still, "% of reads in the busiest tenth of a resync", idle["busiest_tenth"], 15),
        (still, "MiB", idle["mib"], 150),
        (generated, "Seconds until ready", types["ready"], 5),
        (generated, "CPU seconds until ready", types["cpu"], None),
        (generated, "Idle CPU, % of a core", types["idle_percent"], None),
        (generated, "MiB", types["mib"], 200),
        (shown, "Seconds until it prints its address", ui["start"], None),
        (shown, "Seconds from then until the first page", ui["overview"], 2),
        (shown, "Seconds for the list of resources", ui["resources"], 2),
        (shown, "MiB", ui["mib"], None),
        ("`trueup --help`", "Seconds", results["command"]["help"], 0.25),
        *_preflight_targets(**results["preflight"]),
    ]


def _preflight_targets(small, large):
    for run, seconds, mib in ((small, 15, 250), (large, None, None)):
        work = f"`trueup preflight`, {run['pods']:,} pods"
        yield work, "Seconds", run["wall"], seconds
        yield work, "CPU seconds", run["cpu"], None
        yield work, "MiB", run["mib"], mib
        yield work, "Registry requests an image", run["requests"] / run["images"], 1
    for key, name in (("wall", "Time"), ("cpu", "CPU"), ("mib", "Memory")):
        growth = large[key] / large["pods"] / (small[key] / small["pods"])
        yield work, f"{name} a pod ÷ that at {small['pods']:,}", growth, 1.2


def _tables(results):
    lines = ["| | Wall | CPU | Peak memory | Writes | Edit p99 | Restart to ready |", "|---" * 7 + "|"]
    for peer, r in results["compare"].items():
        restart = f"{r['restart']:.2f} s" if "restart" in r else "no probe"
        cold = f"{r['wall']:.1f} s | {r['cpu']:.1f} s | {r['mib']:.0f} MiB | {r['writes']:,.0f}"
        lines.append(f"| {peer} | {cold} | {r['p99']:.0f} ms | {restart} |")
    lines += ["", "| Work | Measure | Result | Target, at most | Met |", "|---" * 5 + "|"]
    for work, measure, value, most in _targets(results):
        verdict = " | " if most is None else f"{most} | {'yes' if value <= most else '**no**'}"
        lines.append(f"| {work} | {measure} | {round(value, 2):g} | {verdict} |")
    return "\n".join(lines) + "\n"


def _chart(peers):
    parts = ['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 146" font-family="sans-serif">']
    parts.append('<rect width="780" height="146" fill="white"/><style>text{font-size:13px}</style>')
    for row, peer in enumerate(_COLOURS):
        parts.append(f'<text x="125" y="{50 + 26 * row}" text-anchor="end">{peer}</text>')
    for column, (key, title) in enumerate(_PANELS.items()):
        left, longest = 135 + 215 * column, max(peers[peer][key] for peer in _COLOURS)
        parts.append(f'<text x="{left}" y="22" font-weight="bold">{title}</text>')
        for row, (peer, colour) in enumerate(_COLOURS.items()):
            width, top = round(160 * peers[peer][key] / longest), 36 + 26 * row
            parts.append(f'<rect x="{left}" y="{top}" width="{width}" height="19" fill="{colour}"/>')
            parts.append(f'<text x="{left + width + 5}" y="{top + 14}">{peers[peer][key]:.3g}</text>')
    return "\n".join([*parts, "</svg>\n"])


def write(results, docs):
    page = docs / "performance.md"
    before, _, rest = page.read_text().partition(_BEGIN)
    page.write_text(before + _BEGIN + _tables(results) + _END + rest.partition(_END)[2])
    (docs / "performance.svg").write_text(_chart(results["compare"]))
