"""The routes that make, try and list alert rules."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter, HTTPException

from beliefscope.collector.access.rights import project_for, reaches
from beliefscope.collector.alerts.alerting import Alerting
from beliefscope.collector.alerts.journal import SavedRule, now
from beliefscope.collector.alerts.preview import preview
from beliefscope.collector.alerts.rulebook import is_from_file
from beliefscope.collector.alerts.rules import Rule
from beliefscope.collector.alerts.trial import send_test
from beliefscope.collector.api.parameters import Caller
from beliefscope.collector.errors import Refusal
from beliefscope.collector.store import Store
from beliefscope.schemas.access import Key
from beliefscope.schemas.alerts import Preview, Rules, TestResult


def rules_router(store: Store, alerting: Alerting) -> APIRouter:
    router, book = APIRouter(prefix="/api/v1/alerts/rules", tags=["alert rules"]), alerting.book
    # Not the shared pool, which slow receivers could fill.
    testers = ThreadPoolExecutor(4, "beliefscope-test-alert")

    def existing(caller: Key, rule_id: str, to_change: bool = True) -> SavedRule:
        if (saved := book.rules.get(rule_id)) is None or not reaches(caller, saved.rule.project):
            raise HTTPException(404, f"There is no rule {rule_id[:80]!r}.")
        if to_change and is_from_file(rule_id):
            raise HTTPException(409, "This rule is in the rules file; change it there.")
        return saved

    @router.get("")
    def list_rules(caller: Caller) -> Rules:
        """Of a channel, only its type and host or recipients are shown. A project's key sees that project's rules."""
        return Rules(list(map(_shown, book.of_project(caller.project))), None if caller.project else book.file_error)

    @router.post("", status_code=201)
    def add_rule(caller: Caller, rule: Rule) -> dict[str, Any]:
        """It is in force once this answers."""
        return _shown(book.save(_own(caller, rule), within=caller.project))

    @router.post("/preview")
    def preview_rule(caller: Caller, rule: Rule) -> Preview:
        """What the rule would have fired on in the last week. It needs no channels, and nothing is saved."""
        return preview(store, book.checked(_own(caller, rule), needs_channels=False, within=caller.project), now())

    @router.post("/test")
    async def test_rule(caller: Caller, rule: Rule) -> list[TestResult]:
        """Send a test message to each of its channels. Nothing is saved."""
        rule = book.checked(_own(caller, rule), within=caller.project)
        return await asyncio.wrap_future(testers.submit(send_test, rule, alerting.settings))

    @router.post("/reload")
    def reload_rules(caller: Caller) -> Rules:
        """Read the rules file now, and say if it is refused. The server also notices a change by itself."""
        try:
            book.reload()
        except Refusal as refusal:
            raise HTTPException(422, f"{refusal} The old rules stay in force.") from None
        return list_rules(caller)

    @router.get("/{rule_id}")
    def get_rule(caller: Caller, rule_id: str) -> dict[str, Any]:
        """In the form that PUT takes."""
        return _shown(existing(caller, rule_id, to_change=False))

    @router.put("/{rule_id}")
    def replace_rule(caller: Caller, rule_id: str, rule: Rule) -> dict[str, Any]:
        """To keep a channel, give only its `id`."""
        return _shown(book.save(_own(caller, rule), existing(caller, rule_id).id, caller.project))

    @router.delete("/{rule_id}", status_code=204)
    def delete_rule(caller: Caller, rule_id: str) -> None:
        """Its alerts are resolved."""
        book.delete(existing(caller, rule_id).id)

    @router.post("/{rule_id}/test")
    async def test_saved_rule(caller: Caller, rule_id: str) -> list[TestResult]:
        """Send a test message to each channel of a rule that is in force."""
        rule = existing(caller, rule_id, to_change=False).rule
        return await asyncio.wrap_future(testers.submit(send_test, rule, alerting.settings))

    return router


def _own(caller: Key, rule: Rule) -> Rule:
    return rule.model_copy(update={"project": project_for(caller, rule.project)}) if caller.project else rule


def _shown(saved: SavedRule) -> dict[str, Any]:
    return {"id": saved.id, "source": "file" if is_from_file(saved.id) else "api", **saved.rule.shown()}
