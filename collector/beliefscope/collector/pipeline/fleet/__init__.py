"""The work queue of a fleet, on Valkey or Redis. docs/scaling.md describes it."""

from beliefscope.collector.pipeline.fleet.connection import QueueUnavailable
from beliefscope.collector.pipeline.fleet.leases import LEADER, Member
from beliefscope.collector.pipeline.fleet.mailbox import Request
from beliefscope.collector.pipeline.fleet.queue import NEWS, FleetQueue

__all__ = ["LEADER", "NEWS", "FleetQueue", "Member", "QueueUnavailable", "Request"]
