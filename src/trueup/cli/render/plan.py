"""A preview as coloured text or Markdown. Users' text stays text in each."""

from collections.abc import Callable, Iterator

from rich.text import Text

from trueup.cli.render.markdown import block, code
from trueup.ext import Change, show_value
from trueup.operations.kind_title import kind_title
from trueup.operations.plan.fields import by_field
from trueup.operations.plan.preview import Entry, Preview
from trueup.text import printable

# An action or an outcome: (sign, style, its words in the summary)
_LOOKS = {
    "weakened": ("!", "red", "guard(s) weakened"),
    "create": ("+", "green", "to create"),
    "update": ("~", "yellow", "to update"),
    "replace": ("-/+", "red", "to replace"),
    "delete": ("-", "red", "to delete"),
    "retain": ("=>", "cyan", "to retain"),
    "adopt": ("<=", "cyan", "to adopt as is"),
    "none": ("=", "dim", "unchanged"),
    "needs-approval": ("?", "magenta", "needing approval"),
    "read-only": ("=", "blue", "read-only"),
    "paused": ("=", "blue", "paused"),
    "conflict": ("!", "red", "in conflict"),
    "error": ("!", "red", "unreadable"),
}


def _headline(entry: Entry, quote: Callable[[str], str] = str) -> str:
    notes = [f"renamed from {quote(entry.renamed_from)}"] if entry.renamed_from else []
    if entry.removed:
        notes.append(
            f"renamed to {quote(entry.renamed_to)}" if entry.renamed_to else "removed from the manifests"
        )
    if entry.destroys_data and entry.runs:
        notes.append("DESTROYS DATA")
    return _verdict(entry) + "".join(f" ({note})" for note in notes)


def _verdict(entry: Entry) -> str:
    if not entry.runs:
        return entry.outcome
    action: str = entry.action
    if action == "none":
        action = (
            "calls off its deletion"
            if entry.recovers
            else "weakens a guard"
            if entry.weakened
            else "no changes"
        )
    action = f"adopt and {action}" if entry.adopts and entry.action != "adopt" else action
    if entry.going_ahead:
        rest = "is in conflict" if entry.outcome == "conflict" else "needs approval"
        return f"{action} in part, the rest {rest}"
    return action + (", needs approval" if entry.outcome == "needs-approval" else "")


def _change(change: Change) -> tuple[str, str]:
    """Its line and its style."""
    if change.fixed:
        return f"! {change}", "bold red"
    if change.observed is None:
        return f"+ {change.path}: {show_value(change.desired)}", "green"
    if change.desired is None:
        return f"- {change.path}: {show_value(change.observed)}", "red"
    return f"~ {change}", "yellow"


def _lines(entry: Entry) -> Iterator[tuple[str, str]]:
    for change in entry.changes:
        lines, consequence = [*map(_change, by_field(change))], entry.consequences.get(change.path)
        if entry.going_ahead and change in entry.withheld:
            lines = [(f"{line} (withheld)", "dim") for line, _ in lines]
        if consequence and consequence.destroys_data:
            lines.append((f"! {change.path} destroys data: {consequence.text}", "bold red"))
        elif consequence:
            lines[-1] = (f"{lines[-1][0]}  # {consequence.text}", lines[-1][1])
        yield from lines


def _weakened(preview: Preview) -> list[str]:
    return [f"! {e.title}: {change}" for e in preview.entries for change in e.weakened]


def _in_order(preview: Preview) -> list[Entry]:
    """What cannot be undone comes first, since a long plan is not read to its end."""
    return sorted(preview.entries, key=lambda e: not (e.destroys_data or e.action in ("delete", "replace")))


def _summary(preview: Preview) -> str:
    counts = preview.counts
    recovered = sum(entry.recovers and entry.runs and entry.action == "none" for entry in preview.entries)
    counts["none"] -= recovered
    parts = [f"{recovered} to take back"] if recovered else []
    parts += [f"{counts[key]} {words}" for key, (_, _, words) in _LOOKS.items() if counts[key]]
    quiet = preview.exit_status(detailed=True) == 0
    skipped = f" Skipped {preview.skipped} other document(s)." if preview.skipped else ""
    heading = "No changes" if quiet else "Incomplete plan" if preview.is_uncertain else "Plan"
    return f"{heading}: {', '.join(parts) or 'no trueup resources'}.{skipped}"


def as_text(preview: Preview) -> Iterator[Text]:
    if weakened := _weakened(preview):
        yield Text("Guards that are weakened:", "bold red")
        yield from (Text(f"    {printable(line)}", "red") for line in weakened)
        yield Text()
    for entry in _in_order(preview):
        sign, style, _ = _LOOKS[
            entry.outcome if entry.outcome == "conflict" or not entry.runs else entry.action
        ]
        yield Text(printable(f"{sign} {entry.title}: {_headline(entry)}"), f"bold {style}")
        yield Text(printable(f"    {entry.resource} ({entry.place})"), "dim")
        for line, colour in _lines(entry):
            yield Text(f"    {printable(line)}", colour if entry.runs else "dim")
        yield from (Text(f"    {printable(message)}", style) for message in entry.messages)
        yield Text()
    if preview.settings_origin:
        yield Text(printable(preview.settings_origin), "dim")
    yield from (Text(f"Note: {printable(unknown)}", "yellow") for unknown in preview.unknowns)
    yield Text(_summary(preview), "bold")


def as_markdown(preview: Preview) -> str:
    blocks = ["### trueup plan", f"**{_summary(preview)}**"]
    if weakened := _weakened(preview):
        blocks += ["#### Guards that are weakened", block(weakened)]
    for entry in _in_order(preview):
        if (entry.action, entry.outcome, entry.messages) == ("none", "proceeds", []):
            continue
        blocks.append(
            f"#### {kind_title(entry.kind, entry.group)} {code(entry.object)}: {_headline(entry, code)}"
        )
        blocks.append(f"{code(entry.resource)} in {code(entry.place)}")
        lines = [line for line, _ in _lines(entry)] + [f"# {each}" for each in entry.messages]
        blocks += [block(lines)] if lines else []
    notes = filter(None, (preview.settings_origin, *preview.unknowns))
    return "\n\n".join(blocks + [f"> {code(note)}" for note in notes])
