"""Walks the application's own table of routes, so that a new one can't be forgotten."""

import asyncio
import re

import httpx
import pytest
from fastapi import Response
from fastapi.routing import iter_route_contexts

from beliefscope.collector.access.authentication import AccessSettings, Authentication
from beliefscope.collector.api.app import App
from beliefscope.collector.api.needs import NEEDS, THE_REST
from beliefscope.collector.api.parameters import _caller
from support.in_process import collector_on
from support.keyed import SECRET, Holder

OPEN = {"GET /healthz", "GET /readyz", "GET /login", "POST /login", "POST /logout"}
FOR_AGENTS = {"traces", "logs", "guard", "outcome", "claims", "ontology", "beliefs", "moves", "receipts", "self"}
OF_THE_SERVER = {"metrics", "extraction", "reload", "doctor", "backup"}


@pytest.fixture(scope="module")
def authentication(store):
    return Authentication(store, AccessSettings(SECRET))


@pytest.fixture(scope="module")
def app(store, authentication):
    return App(collector_on(store), authentication, [], Response()).current


@pytest.fixture(scope="module")
def routes(app):
    """By method and path."""
    found = {}
    for route in iter_route_contexts(app.routes):
        is_for_any = f"* {route.path_format}" in {*NEEDS, THE_REST}
        found |= {f"{method} {route.path_format}": route for method in (["*"] if is_for_any else route.methods)}
    return found


def refused(holder, routes, status):
    """The routes that give this status, for things that don't exist. The others must not refuse."""
    statuses = {}
    for name in routes.keys() - {"* /v1/{signal}", "* /api/{_}", "POST /login"}:
        method, path = name.replace("*", "GET").split()
        statuses[name] = holder.ask(method, re.sub(r"\{\w+\}", "0", path), {"unknown": 1}).status_code
    assert not {name: found for name, found in statuses.items() if found >= 500 or found in {401, 403} - {status}}
    return {name for name, found in statuses.items() if found == status}, set(statuses)


def ending_in(names, routes):
    return {each for each in routes if each.rpartition("/")[2] in names and "/steps/" not in each}


def test_every_route_has_a_declared_need(routes):
    assert len(routes) > 60
    assert routes.keys() - NEEDS.keys() == {THE_REST}


def test_every_route_that_a_projects_key_can_use_knows_who_asks(routes):
    def knows(dependant):
        return dependant.call is _caller or any(map(knows, dependant.dependencies))

    of_api = (name for name in routes if " /api/v1/" in name and not NEEDS[name].all_projects)
    assert [name for name in of_api if not knows(routes[name].dependant)] == []


@pytest.mark.parametrize("secret", [None, SECRET[:-1]])
def test_without_a_key_only_health_and_the_login_answer(root, routes, secret):
    shut, every = refused(Holder(root.server, secret), routes, 401)
    assert every - shut <= OPEN


def test_an_ingest_key_reaches_only_what_an_agent_needs(team, routes):
    shut, every = refused(team.ingest, routes, 403)
    assert every - shut - OPEN == ending_in(FOR_AGENTS, every)


def test_a_read_key_changes_nothing(team, routes):
    shut, every = refused(team.read, routes, 403)
    changing = {each for each in every - OPEN if each.split()[0] not in ("GET", "*")}
    changing -= ending_in({"receipts", "preview"}, every)
    assert shut == changing | ending_in(OF_THE_SERVER, every) | {"GET /api/v1/keys"}


def test_a_read_key_that_is_tied_to_an_agent_only_recalls(team, routes):
    shut, every = refused(team.admin.issue("read", agents=["support"]), routes, 403)
    assert every - shut - OPEN == ending_in({"ontology", "beliefs", "moves", "receipts", "self"}, every)


def test_a_projects_admin_does_all_but_what_concerns_the_whole_server(team, routes):
    shut, every = refused(team.admin, routes, 403)
    assert shut == ending_in(OF_THE_SERVER, every)


def test_a_route_with_no_declared_need_is_for_the_admin_of_all_projects(store, authentication):
    app = App(collector_on(store), authentication, [], Response()).current
    # Its path also fits a route that any key may use.
    app.get("/api/v1/subjects/new/beliefs")(lambda: "here")
    app.router.routes.insert(0, app.router.routes.pop())

    async def status(secret):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            answer = await client.get("/api/v1/subjects/new/beliefs", headers={"Authorization": f"Bearer {secret}"})
            return answer.status_code

    lesser = [authentication.keyring.issue("", *kind, []).secret for kind in (("admin", "one"), ("read", None))]
    assert [asyncio.run(status(secret)) for secret in (*lesser, SECRET)] == [403, 403, 200]
