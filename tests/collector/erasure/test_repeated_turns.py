import httpx

from support.erasing import run_ids, serving, tables_with
from support.genai_chats import Chat
from support.server import eventually


def test_later_turns_lose_the_spans_that_repeat_an_erased_one(tmp_path):
    """Their runs don't hold its words, and so aren't edited."""
    chat = Chat()
    with serving(tmp_path) as server:
        for subject in ("bob", "ada", "bob", "bob", "bob"):
            request = "My door code is zqxjada." if subject == "ada" else None
            spans = chat.spans_of_turn(request=request, agent={"user.id": subject})
            assert server.post(spans).status_code == 200
        eventually(lambda: len(run_ids(server, subject="bob")) == 4 and run_ids(server, subject="ada"))
        assert httpx.delete(f"{server.url}/api/v1/subjects/ada", timeout=120).status_code == 200
        assert (tables_with(server, "zqxjada"), len(run_ids(server))) == ({}, 4)
        assert len(server.get("/subjects/bob/export")["foreign_spans"]) == 3
