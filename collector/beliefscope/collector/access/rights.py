"""What a key may do, and in which project, and as which agent."""

from dataclasses import dataclass

from beliefscope.collector.access.sender import Denied
from beliefscope.schemas.access import Key, Role
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import preview

# What every request has while authentication is off.
EVERYONE = Key("", "everyone", "admin", None)


@dataclass(frozen=True, slots=True)
class Need:
    """A key that is tied to agents may use only what is `for_agents`, since all else shows every scope."""

    roles: tuple[Role, ...]
    for_agents: bool = False
    all_projects: bool = False

    def check(self, key: Key) -> None:
        if key.role not in self.roles:
            raise Denied(403, f"This needs a key with the role {' or '.join(self.roles)}, and this one has {key.role}.")
        if key.agents and not self.for_agents:
            raise Denied(403, "This shows every agent's beliefs, so a key that is tied to an agent can't use it.")
        if key.project and self.all_projects:
            raise Denied(403, f"This needs a key for all projects, and this one is for {quoted(key.project)}.")


WRITE = Need(("ingest", "admin"), for_agents=True)
RECALL = Need(("ingest", "read", "admin"), for_agents=True)
READ = Need(("read", "admin"))
ADMIN = Need(("admin",))
READ_ALL = Need(("read", "admin"), all_projects=True)
ADMIN_ALL = Need(("admin",), all_projects=True)


def project_for(key: Key, named: str | None) -> str | None:
    """A client with no project set names the default one, so for a project's key that means its own."""
    if key.project is None:
        return named or None
    if named and named not in (key.project, DEFAULT_PROJECT):
        raise Denied(403, f"This key is for the project {quoted(key.project)}, not {quoted(named)}.")
    return key.project


def reaches(key: Key, project: str | None) -> bool:
    """`project` is None for what belongs to all projects."""
    return key.project in (None, project)


def acts_as(key: Key, agent: str) -> bool:
    return not key.agents or agent in key.agents


def check_agent(key: Key, agent: str | None) -> None:
    if agent is not None and not acts_as(key, agent):
        tied = " and ".join(map(quoted, key.agents[:5])) + " and others" * (len(key.agents) > 5)
        raise Denied(403, f"This key is tied to {tied}, so it can't act as the agent {quoted(agent)}.")


def quoted(name: str) -> str:
    return repr(preview(name, 80))
