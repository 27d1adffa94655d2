"""The helpdesk's loop, written by hand for each model API."""

import json

from support.project.helpdesk import ANTHROPIC_TOOLS, INSTRUCTIONS, OPENAI_TOOLS, REQUEST, TOOLS

OPENING = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": REQUEST}]
CHAT = {"model": "scripted", "tools": OPENAI_TOOLS}
RESPONSES = {"model": "scripted", "instructions": INSTRUCTIONS}
RESPONSES["tools"] = [{"type": "function", **tool["function"]} for tool in OPENAI_TOOLS]
MESSAGES = {"model": "scripted", "max_tokens": 100, "system": INSTRUCTIONS, "tools": ANTHROPIC_TOOLS}


def results_of(message, tools=TOOLS):
    return [
        {"role": "tool", "tool_call_id": call.id}
        | {"content": tools[call.function.name](**json.loads(call.function.arguments))}
        for call in message.tool_calls or ()
    ]


def chat_turns(complete, history=None, tools=TOOLS):
    """Pauses after each reply, before its tools are run."""
    history = list(OPENING) if history is None else history
    while True:
        history.append(message := complete(messages=history, **CHAT).choices[0].message)
        yield message
        if not message.tool_calls:
            return
        history += results_of(message, tools)


def chat(complete, history=None, tools=TOOLS):
    return list(chat_turns(complete, history, tools))[-1].content


def respond(create, stored, request=REQUEST, **held):
    history = [{"role": "user", "content": request}]
    while True:
        response = create(input=history, **RESPONSES, **held)
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response
        results = [
            {"type": "function_call_output", "call_id": call.call_id}
            | {"output": TOOLS[call.name](**json.loads(call.arguments))}
            for call in calls
        ]
        history = results if stored else [*history, *response.output, *results]
        if stored and "conversation" not in held:
            held = {"previous_response_id": response.id}


def converse(create):
    history = OPENING[1:]
    while True:
        reply = create(messages=history, **MESSAGES)
        if not (calls := [block for block in reply.content if block.type == "tool_use"]):
            return
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": TOOLS[c.name](**c.input)} for c in calls]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def streamed(helper, final):
    def create(**request):
        with helper(**request) as stream:
            return getattr(stream, final)()

    return create
