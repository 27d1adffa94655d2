"""A conversation as GenAI instrumentation sends it: a trace for each turn, which repeats the chat so far."""

from support.genai_spans import Tracer
from support.odd_traces import OddTrace

INSTRUCTIONS = "Be brief and kind. " * 120


class Chat:
    """A customer asks about one order in each turn."""

    def __init__(self):
        self.history, self._turns = [{"role": "system", "content": INSTRUCTIONS}], 0

    def spans_of_turn(self, answer=None, request=None, labels=None, agent=None, form="text"):
        """`labels` are on the model's spans, and `agent` on the agent's. With an `answer`, no tool is called."""
        self._turns += 1
        tracer, order = _Turn(form, {"session.id": "c9"} if labels is None else labels), f"W{7000 + self._turns}"
        top = tracer.begin("request") if agent is False else tracer.agent("shop", **(agent or {}))
        self.history.append({"role": "user", "content": request or ("Go on." if answer else f"Where is {order}?")})
        if not answer:
            ask = {"id": f"call_{order}", "function": {"name": "get_order", "arguments": f'{{"id": "{order}"}}'}}
            tracer.say(top, self.history, {"role": "assistant", "tool_calls": [ask]})
            result = f'{{"order_id": "{order}", "status": "pending"}}'
            self.history.append({"role": "tool", "tool_call_id": ask["id"], "content": result})
        tracer.say(top, self.history, {"role": "assistant", "content": answer or f"Order {order} is pending."})
        tracer.end(top)
        return tracer.spans


class _Turn(OddTrace):
    def __init__(self, form, labels):
        Tracer.__init__(self)
        self.form, self._ascii, self._withholds, self._labels = form, True, False, labels

    def begin(self, name, attributes=(), parent=None):
        return Tracer.begin(self, name, dict(attributes) | (self._labels if name == "chat" else {}), parent)

    def say(self, parent, history, message):
        (self.chat if self.form == "no tools" else self._model_call)(parent, history, message)
        history.append(message)
