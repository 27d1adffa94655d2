import pytest

from beliefscope.schemas.summaries import split_summary

BODY = "the user rents locker 4471 and wants it renewed."


@pytest.mark.parametrize("role", ["user", "system"])
@pytest.mark.parametrize(
    "opening",
    [
        "Summary of the conversation so far: ",
        "Here is a summary of the conversation to date:\n\n",
        "Summary of conversation earlier: ",
        "This session is being continued from a previous conversation that ran out of context. ",
        "Another language model started to solve this problem and produced a summary. ",
        "[Context compacted] ",
        "[Compacted] ",
        "[Older turns were condensed to fit the context window] ",
        "## Conversation summary (turns 1-14)\n",
        "**Chat history summary:** ",
        "Earlier in this conversation: ",
        "Resumen de la conversación hasta ahora: ",
        "Résumé de la conversation précédente : ",
        "Zusammenfassung des bisherigen Gesprächs: ",
        "Resumo da conversa até agora: ",
        "Riassunto della conversazione finora: ",
        "Краткое содержание предыдущего разговора: ",
        "これまでの会話の要約:",
        "之前的对话摘要:",
        "이전 대화 요약: ",
    ],
)
def test_the_usual_openings(role, opening):
    assert split_summary(role, opening + BODY) == ("", opening + BODY)


@pytest.mark.parametrize(
    "text",
    [
        "Give me a summary of the conversation so far: keep it to three lines.",
        "Summarize the conversation so far. Keep it to three lines.",
        "Summary of the conversation so far, please: three lines will do.",
        "Summary of the conversation so far?",
        "Summary of the conversation with the supplier: they want 40 more.",
        "Summary: the printer on floor 2 jams. Please open a ticket.",
        "Context: we run a bakery and open at six.",
        "Conversation so far:\nUser: hello there, I need a locker.",
        "<summary>Printer jams on floor 2</summary><priority>high</priority>",
        "Hazme un resumen de la conversación: en tres líneas.",
        "You write notes.\n\n## Conversation summary\nEnd each call with a summary of it.",
        "",
    ],
)
@pytest.mark.parametrize("role", ["user", "system"])
def test_what_only_looks_like_one(role, text):
    assert split_summary(role, text) == (text, "")


def test_words_beside_a_summary_stay_their_authors():
    assert split_summary("user", f"<summary>{BODY}</summary>\nRenew it.") == ("Renew it.", BODY)
    summary = f"Summary of the earlier conversation: {BODY}"
    assert split_summary("user", f"{summary}\n\nNew message: renew it.") == ("New message: renew it.", summary)
    assert split_summary("system", f"Be brief.\n\n{summary}\n\nNever guess.") == ("Be brief.\n\nNever guess.", summary)
