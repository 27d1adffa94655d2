import pytest

from beliefscope.schemas.chat import read_message

THOUGHT, SAID = "It may be locker 12.", "It is locker 14."


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "thinking", "thinking": THOUGHT, "signature": "x"}, {"type": "text", "text": SAID}]},
        {"content": [{"type": "reasoning", "reasoning": THOUGHT}, {"type": "redacted_thinking", "data": "x"}, SAID]},
        {"content": [{"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]}, SAID]},
        {"content": [{"type": "reasoning_content", "reasoning_content": {"text": THOUGHT}}, SAID]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}, SAID]},
        {"content": [{"text": THOUGHT, "thought": True}, {"text": SAID}]},
        {"content": SAID, "reasoning_content": THOUGHT, "reasoning": THOUGHT},
        {"content": SAID, "reasoning_details": [{"type": "reasoning.text", "text": THOUGHT}]},
        {"content": SAID, "additional_kwargs": {"reasoning_content": THOUGHT}},
        {"content": f"<think>\n{THOUGHT}\n</think>\n\n{SAID}"},
        {"content": f"{SAID}\n<thinking>{THOUGHT}</thinking>"},
        {"content": f"{THOUGHT}\n</think>\n{SAID}"},
    ],
    ids=str,
)
def test_reasoning_is_kept_apart_from_the_reply(fields):
    message = read_message({"role": "assistant"} | fields)
    assert (message.reasoning, message.text, message.opaque) == (THOUGHT, SAID, False)


def test_a_model_that_was_cut_off_while_thinking_said_nothing():
    message = read_message({"role": "assistant", "content": f"<think>{THOUGHT}"})
    assert (message.reasoning, message.text) == (THOUGHT, "")


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("assistant", "Put it between <think> and </think> tags."),
        ("assistant", "Strip `</think>` first."),
        ("assistant", "Like this:\n```\n<think>hm</think>\n```"),
        ("user", "<think>hm</think> What does this mean?"),
    ],
)
def test_tags_that_are_talked_about_stay(role, text):
    message = read_message({"role": role, "content": text})
    assert (message.reasoning, message.text) == ("", text)
