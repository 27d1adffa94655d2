"""What one more step or turn costs the server, late against early."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from loads.coding_runs import ROUND, Script, coding_run
from loads.figures import show, show_costs
from loads.run_spans import GenAiRun, SdkRun, decoding_seconds, requests_of, whole
from loads.watched_server import Server, Settings, watched
from server_load import request_of


def late_step(settings: Settings) -> None:
    """One more step of a live run of 2,000, against step 10. The scale lengthens the run."""
    step, rounds = settings.scaled(2000, least=ROUND), settings.shrunk(2)
    with watched(settings) as server:
        _step_costs(server, 0, 0, 2)  # the first of each request loads code
        early = [cost for seed in range(rounds) for cost in _step_costs(server, 1 + seed, 1, ROUND)]
        late = _step_costs(server, 10, step, rounds * ROUND)
    show_costs(f"a step after step {step:,}", late, early, "step 10's", "2x at most")


def late_turn(settings: Settings) -> None:
    """Turn 500 of a GenAI conversation, against turn 10. The scale multiplies the bytes, so its root the turns."""
    turn, rounds = settings.scaled(500, 0.5 if settings.scale > 1 else 1, ROUND), settings.shrunk(2)
    with watched(settings) as server:
        _turn_costs(server, 0, 0, 2)  # the first of each request loads code
        early = [cost for seed in range(rounds) for cost in _turn_costs(server, 1 + seed, 1, ROUND)]
        late = _turn_costs(server, 10, turn, rounds * ROUND)
    in_all = ([cpu for cpu, _ in costs] for costs in (late, early))
    show_costs(f"a turn after turn {turn:,}", next(in_all), next(in_all), "turn 10's", "2x at most")
    aside = ([cpu - decoding for cpu, decoding in costs] for costs in (late, early))
    show_costs("the same, decoding aside", next(aside), next(aside), "turn 10's")
    show("each turn is a request, a tool call and an answer, and both its model calls repeat the whole conversation")


def _step_costs(server: Server, seed: int, first: int, measured: int) -> list[float]:
    run = SdkRun(coding_run(seed, first + measured))
    steps = run.steps()
    if first:
        server.send(requests_of(chain.from_iterable(islice(steps, first))))
        server.wait(partial(server.has_analysed, 1, first))
    numbered = enumerate(steps, first + 1)
    return server.cpu_of(([request_of(spans)], partial(server.has_analysed, 1, number)) for number, spans in numbered)


def _turn_costs(server: Server, seed: int, first: int, measured: int) -> list[tuple[float, float]]:
    """Return the server's CPU for each measured turn, and that of decoding it."""
    before = server.count_analysed()
    turns, decoding = _turns(seed, first + measured), []
    if first:
        server.send(requests_of(chain.from_iterable(map(whole, islice(turns, first)))))
        server.wait(lambda: server.count_analysed() == before + first)

    def work() -> Iterator[tuple[list[bytes], Callable[[], bool]]]:
        for turn in turns:
            body = request_of(whole(turn))
            decoding.append(decoding_seconds(body))
            yield [body], partial(server.has_analysed, 1, 1, newest=turn.trace.hex())

    return list(zip(server.cpu_of(work()), decoding, strict=True))


def _turns(seed: int, count: int) -> Iterator[GenAiRun]:
    script, history = coding_run(seed, count), None
    for number, move in enumerate(script.moves):
        request = "Thank you. Please go on with the next step." if number else script.request
        turn = Script(script.agent, request, [move], "I have the result. Shall I go on?")
        yield (run := GenAiRun(turn, f"conversation-{seed}", history))
        history = run.history
