"""An alert in words, for the channels that people read."""

from beliefscope.schemas.alerts import Message
from beliefscope.schemas.statistics import cause_verb, names_tool
from beliefscope.schemas.text import preview

_STATUS = {"firing": "Firing", "acknowledged": "Acknowledged", "resolved": "Resolved", "test": "Test"}
_TIERS = {"rules": "the rules", "semantic": "the text models", "custom": "your own detector", "judge": "the judge"}


def one_line(value: object, length: int) -> str:
    """With no control or direction characters, by which a text could pass for another line or hide its end."""
    return "".join(each if each.isprintable() else "\ufffd" for each in preview(value, length))


def cause_title(kind: str, tool: str | None, belief: str) -> str:
    has_tool = names_tool(kind, tool, belief)
    verb, key = cause_verb(kind, has_tool), preview(belief, 100)
    return f"{preview(tool, 100)} {verb} {key}" if has_tool else f"{key} {verb}"


def duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= length and seconds % length == 0:
            return f"{seconds // length:g}{unit}"
    return f"{seconds:.9g}s"


def headline(message: Message) -> str:
    runs = f" in {message.count:,} run{'s' * (message.count != 1)}" if message.finding and message.count else ""
    return one_line(f"[{_STATUS[message.status]}] {message.title}{runs}", 400)


def details(message: Message) -> list[tuple[str, str]]:
    """The diagnosis, as named lines."""
    lines: dict[str, object] = {"Resolved": message.resolution, "Agent": ", ".join(message.agents) or None}
    if found := message.finding:
        lines |= {"Finding": found.summary, "Step": f"{found.step} of run {found.run_id}", "Belief": found.belief}
        lines |= {"Found by": " and ".join(_TIERS[each] for each in (found.tier, found.also_found_by) if each)}
        lines |= {"Stopped by the guard": ", ".join(found.stopped) or None}
        lines |= {"Before": "nothing" if found.before is None else found.before}
        lines |= {"After": "nothing" if found.after is None else found.after}
        lines |= {"Tool": found.tool, "Quote": found.quote}
    lines |= {"Rule": message.rule, "Since": f"{message.started_at:%Y-%m-%d %H:%M:%S} UTC"}
    return [(name, one_line(value, 400)) for name, value in lines.items() if value is not None]
