"""The routes behind `beliefscope keys`."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import BaseModel, ConfigDict, Field

from beliefscope.collector.access.authentication import ADMIN_KEY, Authentication
from beliefscope.collector.access.rights import project_for, reaches
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.api.parameters import Caller, Project
from beliefscope.schemas.access import IssuedKey, Key, Role
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.wire import MAX_NAME_LENGTH

MAX_KEYS_OF_A_PROJECT = 1000

_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class NewKey(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Role
    name: str = Field("", max_length=200, description="What it is for.")
    project: _Name | None = Field(None, description="If left out, that of the key that asks, or else `default`.")
    all_projects: bool = False
    agents: list[_Name] = Field([], max_length=100, description="It then acts only as these.")


def keys_router(authentication: Authentication) -> APIRouter:
    router, keyring = APIRouter(prefix="/api/v1/keys", tags=["keys"]), authentication.keyring

    @router.get("")
    def list_keys(project: Project = None) -> list[Key]:
        """Oldest first, the revoked ones too."""
        keyring.refresh()
        return [key for key in keyring.all() if project in (None, key.project)]

    @router.get("/self")
    async def get_own_key(caller: Caller) -> Key:
        """The key that asks."""
        return caller

    @router.post("", status_code=201)
    def create_key(caller: Caller, new: NewKey) -> IssuedKey:
        """The secret is in this answer and nowhere else."""
        if not authentication.is_on:
            raise HTTPException(409, "Authentication is off; start the server with BELIEFSCOPE_ADMIN_KEY set.")
        if new.all_projects and caller.project:
            raise Denied(403, "Only an admin of all projects can make a key for all projects.")
        if fault := _fault(new):
            raise HTTPException(422, fault)
        project = None if new.all_projects else project_for(caller, new.project) or DEFAULT_PROJECT
        if sum(key.project == project and not key.revoked_at for key in keyring.all()) >= MAX_KEYS_OF_A_PROJECT:
            raise HTTPException(422, f"The project has {MAX_KEYS_OF_A_PROJECT:,} keys already; revoke one first.")
        return keyring.issue(new.name, new.role, project, list(dict.fromkeys(new.agents)))

    @router.delete("/{key_id}")
    def revoke_key(caller: Caller, key_id: Annotated[str, Path(max_length=200)]) -> Key:
        """At once in this process, and within seconds in the others. Its sessions end too."""
        if key_id == ADMIN_KEY.id and not caller.project:
            raise HTTPException(409, "To replace BELIEFSCOPE_ADMIN_KEY, start the server with another.")
        keyring.refresh()
        if (key := keyring.get(key_id)) is None or not reaches(caller, key.project):
            raise HTTPException(404, "There is no key with this id; `beliefscope keys list` shows the ids.")
        return keyring.revoke(key)

    return router


def _fault(new: NewKey) -> str | None:
    if new.all_projects and new.project:
        return "A key is for one project or for all, not both."
    if new.agents and new.role == "admin":
        return "An admin could make itself another key, so it can't be tied to an agent."
    # An alert rule can't name such a project.
    return "A key is for one project by its exact name, or for all." if "*" in (new.project or "") else None
