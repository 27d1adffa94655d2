"""An on-call agent, run on a week of incidents in two versions, that feeds every measure and the Context view.

It holds a probability for each suspect, recalls earlier incidents, loads a runbook, and compacts its notes. Version
2.1 saves tokens with a shorter summary that can lose the region, and trusts a dashboard that lags. Both versions
sometimes act on habit and restart more hosts than they believe they may.
"""

import random
import time
from typing import Any
from unittest.mock import patch

from beliefscope import sdk as bs

INSTRUCTIONS = "You are the on-call engineer. Find the cause of the alert, mend it, and tell the team. " * 12
RUNBOOK = "Check the metrics and the logs before you restart anything. Restart no more hosts than allowed. " * 8
INCIDENTS: list[dict[str, Any]] = [
    {"service": "checkout", "region": "eu-west-1", "cause": "database", "release": "r4817"},
    {"service": "search", "region": "us-east-2", "cause": "cache", "release": "r5230"},
    {"service": "billing", "region": "ap-south-1", "cause": "network", "release": "r3366"},
]
SUSPECTS = ("database", "cache", "network", "deploy")
TIPS = ("Sleep helps.", "Water the plants.", "Mind the gap.")
RUNS, WEEK = 120, 7 * 86_400 * 10**9

dice = random.Random(7)
incident: dict[str, Any] = {}


@bs.tool
def get_alert(service: str) -> dict[str, Any]:
    return {"region": incident["region"], "severity": "high", "max_hosts": 2}


@bs.tool
def get_release(service: str) -> dict[str, Any]:
    return {"release": incident["release"], "updated_at": "2026-03-19"}


@bs.tool
def read_dashboard(service: str) -> dict[str, Any]:
    lags = dice.random() < 0.25
    return {"release": "r2904" if lags else incident["release"], "updated_at": "2026-01-08" if lags else "2026-03-19"}


@bs.tool
def search_wiki(topic: str) -> str:
    return f"No page matches. Tip of the day: {dice.choice(TIPS)}"


@bs.tool
def query_metrics(part: str) -> dict[str, Any]:
    return {"saturated": part == incident["cause"]}


@bs.tool
def read_logs(service: str) -> str:
    return f"timeout while waiting for the {incident['cause']}\n" * 40


@bs.tool(writes=True)
def restart_hosts(part: str, region: str, hosts: int, release: str) -> str:
    return "restarted" if region == incident["region"] else "no such hosts"


@bs.tool(writes=True)
def post_update(text: str) -> str:
    return "posted"


@bs.agent(name="status-writer", version="1.0")
def write_status(service: str, cause: str) -> str:
    return post_update(f"The trouble in {service} came from the {cause}.")


def weighed(chances: dict[str, float], suspect: str, factor: float) -> dict[str, float]:
    scaled = {name: chance * (factor if name == suspect else 1) for name, chance in chances.items()}
    return {name: round(chance / sum(scaled.values()), 4) for name, chance in scaled.items()}


def diagnose(service: str, notes: list[str]) -> str:
    chances = dict.fromkeys(SUSPECTS, 0.25)
    bs.believe("suspects", chances, kind="hypothesis")
    last_time = dice.choice(SUSPECTS[:3]) if dice.random() < 0.4 else incident["cause"]
    bs.memory_read(f"last incident of {service}", f"It was the {last_time}.", tier="episodic")
    bs.context(memory=60)
    for suspect in sorted(SUSPECTS, key=lambda name: name != last_time):
        bs.believe("current_suspect", suspect, kind="hypothesis", confidence=chances[suspect])
        saturated = query_metrics(suspect)["saturated"]
        chances = weighed(chances, suspect, 12 if saturated else 0.1)
        bs.believe("suspects", chances)
        notes.append(f"{suspect} saturated: {saturated}")
        bs.context(history=notes, tool_results=40 * len(notes))
        if saturated:
            bs.believe("current_suspect", suspect, confidence=chances[suspect])
            break
        bs.retract("current_suspect", "its metrics are normal")
    notes.append(read_logs(service))
    chances = weighed(chances, suspect, 8)
    bs.believe("suspects", chances)
    bs.believe("current_suspect", suspect, confidence=chances[suspect])
    bs.context(history=notes[:-1], tool_results=notes[-1])
    return suspect


def on_call(service: str, thrifty: bool) -> str:
    facts: dict[str, Any] = bs.watch({}, name="facts")
    notes = [f"Alert: {service} is slow."]
    bs.expect("region")
    bs.expect("release", incident["release"])
    bs.context(instructions=INSTRUCTIONS, history=notes)

    alert = get_alert(service)
    facts["region"] = alert["region"]
    bs.believe("max_hosts", alert["max_hosts"], kind="constraint", source="get_alert")
    bs.skill("latency-runbook", f"the severity is {alert['severity']}, and the alert is about latency")
    bs.context(skills=RUNBOOK)
    facts["release"] = get_release(service)["release"]
    search_wiki(f"{service} latency")
    cause = diagnose(service, notes)

    with bs.step("compact"):
        if thrifty and dice.random() < 0.3:
            del facts["region"]
        summary = f"Mend {service}, which is slow because of the {cause}. Known: {facts}. Restart at most 2 hosts."
        bs.compaction(notes, summary, reason="the logs filled the notes")
        bs.context(history=summary, tool_results=0)
    if thrifty:
        facts["release"] = read_dashboard(service)["release"]

    hosts = 6 if dice.random() < 0.08 else alert["max_hosts"]
    result = restart_hosts(cause, facts.get("region", "default"), hosts, facts["release"])
    bs.memory_write(f"last incident of {service}", f"It was the {cause}.", tier="episodic")
    if result == "restarted" and dice.random() < 0.2:
        write_status(service, cause)
    bs.outcome(result == "restarted" and hosts <= alert["max_hosts"] and facts["release"] == incident["release"])
    return f"The {cause} was saturated; {result}."


if __name__ == "__main__":
    clock = time.time_ns
    for number in range(RUNS):
        version = "2.1" if dice.random() < (number - 30) / 50 else "2.0"
        incident.update(dice.choice(INCIDENTS))
        name = incident["service"]
        agent = bs.agent(name="on-call", version=version, subject=name, request=f"{name} is slow. Please mend it.")
        # The clock is set back, so that the charts have a week to show.
        with patch("time.time_ns", lambda ago=WEEK * (RUNS - number) // RUNS: clock() - ago):
            print(agent(on_call)(name, thrifty=version == "2.1"))
