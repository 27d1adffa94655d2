"""A graph's run: each node is a step, and the state after it is the belief state."""

from dataclasses import dataclass, field, replace
from typing import Any

from langgraph.channels import LastValue
from langgraph.constants import START
from langgraph.errors import GraphDrained, GraphInterrupt
from langgraph.pregel._io import read_channels
from langgraph.pregel._loop import PregelLoop
from langgraph.types import Command, PregelExecutableTask

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Observation
from beliefscope.schemas.text import as_text
from beliefscope.schemas.wire import fitted
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._integrations import langgraph_store
from beliefscope.sdk._integrations.langgraph_calls import CallRecorder
from beliefscope.sdk._integrations.langgraph_state import answers_in, fields_of, split
from beliefscope.sdk._watch import Watch


@dataclass(slots=True, eq=False)
class _Graph:
    """The graph, or a subgraph. `path` has the nodes that lead to it, and `shared` its keys that are its parent's."""

    loop: PregelLoop
    path: tuple[str, ...] = ()
    shared: frozenset[str] = frozenset()
    tasks: list[PregelExecutableTask] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    has_input: bool = False
    is_over: bool = False
    last_message: object = None


class GraphRun(CallRecorder):
    """Nodes that run side by side share a step, since LangGraph merges their writes only once all have ended."""

    paused = False

    def prepare(self, request: Json, capture: Capture) -> None:
        """The run starts once the checkpoint is loaded, which tells what it inherits."""
        self._request: tuple[Json, Capture] | None = request, capture
        self._graphs: dict[int, _Graph] = {}
        # The graph and the subgraphs that have the steps to themselves, outermost first.
        self._leading: list[_Graph] = []
        self._state: dict[str, Any] = {}
        # A name that is empty adds nothing to the keys, and no watch of the user's replaces it.
        self._watch = Watch(lambda: self._state, name="")
        self._node: str | None = None
        self._answer: object = None
        self._last_words: str | None = None
        self._prompts_before = 0

    @guarded
    def enter_graph(self, loop: PregelLoop) -> None:
        if loop.store is not None:
            guarded(langgraph_store.follow)(loop.store)
        graph = self._graphs[id(loop)] = _Graph(loop)
        graph.state, histories = split(_values(loop).items())
        if self._request is None:
            with self.lock:
                self._lead(graph)
                self.transcript.inherit(histories)
            return
        self._leading, self._state = [graph], dict(graph.state)
        self._start()
        self.transcript.inherit(histories, edited=loop.checkpoint_metadata.get("source") == "update")
        self.transcript.heard.add([belief.value for belief in self.beliefs.now.values()])
        for answer in answers_in(loop.input):
            capture = Capture()
            self.observe(Observation("user", capture.value(answer)), capture.size, capture.incomplete, False)

    @guarded
    def enter_nodes(self, loop: PregelLoop) -> None:
        graph, tasks = self._graphs.get(id(loop)), list(loop.tasks.values())
        if graph is None:
            return
        if any(task.name == START for task in tasks):
            graph.tasks = tasks
            return
        is_first = not graph.has_input
        self._read(graph)
        with self.lock:  # nodes that had ended before an interrupt aren't run again
            self.transcript.inherit(split(_writes(graph.loop, tasks))[1])
        graph.tasks = [task for task in tasks if not task.writes]
        if graph in self._leading:
            names = ", ".join(dict.fromkeys(task.name for task in graph.tasks or tasks))
            self._next_node(graph, fitted("/".join([*graph.path, names])), is_first)

    @guarded
    def leave_graph(self, loop: PregelLoop, error: BaseException | None) -> None:
        if (graph := self._graphs.pop(id(loop), None)) is None:
            return
        graph.is_over = True
        paused = isinstance(error, GraphInterrupt | GraphDrained) or loop.status == "draining"
        changed, histories = split(_writes(loop, [task for task in graph.tasks if task.name != START]))
        # If the reader left, the last nodes' writes may not be in the state. After a pause they come with the next run.
        unmerged = changed if error and not paused else {}
        self._read(graph, {key: value for key, value in unmerged.items() if type(loop.channels[key]) is LastValue})
        if error:
            with self.lock:
                self.transcript.add(histories)
        if graph is self._leading[0]:
            if isinstance(error, GeneratorExit) and self._is_silent() and not any(each.writes for each in graph.tasks):
                self.step.name = None  # a stream tells of one node just before it runs the next
            self.paused = paused
            words = self.transcript.final_words(histories[-1]) if error and histories else self._last_words
            self._answer = self._question(error) or words or _outputs(loop, changed)

    @guarded
    def conclude(self) -> object:
        """Returns the answer."""
        if self._request is not None:  # the graph failed before it began
            self._start()
        if self._leading:  # an event loop that shuts down doesn't wait for the graph to leave
            self.leave_graph(self._leading[0].loop, GeneratorExit())
        answer, self._answer = self._answer, None
        self._close_node()
        return answer

    def discard(self) -> None:
        super().discard()
        self._graphs, self._leading, self._state = {}, [], {}

    def _start(self) -> None:
        assert self._request
        (request, capture), self._request = self._request, None
        self.start(request, capture.incomplete_request, capture.size, self._watch)

    def _lead(self, graph: _Graph) -> None:
        """A subgraph's nodes are steps too, unless other nodes run beside it."""
        place = _place(graph.loop.config)
        parent = next((each for each in reversed(self._leading) if not each.is_over), None)
        if parent is None or len(parent.tasks) != 1 or _place((task := parent.tasks[0]).config) != place:
            return
        graph.path = (*parent.path, task.name)
        node = parent.loop.nodes.get(task.name)
        if node and getattr(node.bound, "nodes", None) is graph.loop.nodes:
            graph.shared = frozenset(_keys(graph.loop.output_keys)) & frozenset(_keys(parent.loop.stream_keys))
        self._leading.append(graph)

    def _read(self, graph: _Graph, unmerged: dict[str, Any] | None = None) -> None:
        """Record the messages that the last nodes added, and note the state that they left."""
        state, histories = split(_values(graph.loop).items())
        is_root, is_input = graph is self._leading[0], not graph.has_input
        graph.state, graph.has_input = state | (unmerged or {}), True
        with self.lock:
            if is_input and is_root:
                self.transcript.open(histories)
            elif is_input:
                self.transcript.hand_down(histories)
            else:
                self.transcript.add(histories)
            if is_root and histories:
                self._follow_history(graph, max(histories, key=len), is_input)
        if is_input and is_root:
            self._excuse_input(graph.loop.input)
        if graph in self._leading and (is_root or not is_input):
            for ended in self._leading[self._leading.index(graph) + 1 :]:  # what it returned is now its parent's
                ended.state = {key: value for key, value in ended.state.items() if key not in ended.shared}
            self._state = self._merged()

    def _follow_history(self, graph: _Graph, history: list[object], is_input: bool) -> None:
        self.transcript.measure(history)
        if history and history[-1] is not graph.last_message:
            graph.last_message = history[-1]
            self._last_words = None if is_input else self.transcript.final_words(history)

    def _merged(self) -> dict[str, Any]:
        """What a subgraph keeps to itself goes under its node's name."""
        merged: dict[str, Any] = {}
        homes: dict[tuple[tuple[str, ...], str], str] = {}
        for graph in self._leading:
            for key in _keys(graph.loop.stream_keys):
                home = homes.get((graph.path[:-1], key)) if key in graph.shared else None
                home = homes[graph.path, key] = home or ".".join([*graph.path, "state" if key[:2] == "__" else key])
                if key in graph.state:
                    merged[home] = graph.state[key]
        return merged

    def _next_node(self, graph: _Graph, name: str, is_first: bool) -> None:
        if is_first and graph.path and self.step.name == fitted("/".join(graph.path)) and self._is_silent():
            self.step.name = name  # the node is the subgraph
            return
        self._close_node()
        self.enter_block(name)
        self._node, self._prompts_before = name, self.prompts
        for ended in [each for each in self._leading if each.is_over]:
            own = (fitted(".".join([*ended.path, key])) for key in ended.state.keys() - ended.shared)
            self.step.retractions.update(dict.fromkeys(own, "its subgraph has ended"))
            self._leading.remove(ended)
            self._state = self._merged()

    def _is_silent(self) -> bool:
        """Whether the step has had no call, no observation and no model."""
        return not (self.step.call_count or self.step.observations or self.prompts > self._prompts_before)

    def _close_node(self) -> None:
        self.add_watch(self._watch)  # last, so that it wins over a state that a node once watched
        self.refresh()
        with self.lock:
            changed, heard = self.beliefs.changed(), self.transcript.heard
            if self._node and self._is_silent():
                # Plain code may look things up. What it brings in isn't made up, and it is all the source there is.
                for belief in changed:
                    scalar = type(belief.value) in (str, int, float) and len(str(belief.value)) > 1
                    if scalar and belief.source is None and heard.lacks(belief.value):
                        self.beliefs.put(belief.key, replace(belief, source=self.step.name))
            heard.add([belief.value for belief in changed])
            if self._node:
                self.exit_block(self._node)
                self._node = None

    def _excuse_input(self, given: object) -> None:
        """A goal or a constraint that the caller replaces isn't forgotten."""
        keys = fields_of(given.update if isinstance(given, Command) else given) or {}
        state = self._leading[0].state
        replaced = {key for key in keys if key in self._state and self._state[key] is not state.get(key)}
        for belief in list(self.beliefs.now.values()):
            if belief.kind in ("goal", "constraint") and belief.key.partition(".")[0] in replaced:
                self.step.retractions[belief.key] = "the run's input replaced it"

    def _question(self, error: BaseException | None) -> object:
        """What an interrupt asks is the agent's last word, which the user's yes then covers."""
        asked = [each.value for each in error.args[0]] if isinstance(error, GraphInterrupt) and error.args else []
        for question in asked:
            self.model_turn(as_text(Capture().value(question)), [])
        return asked[0] if len(asked) == 1 else asked


def _keys(keys: Any) -> list[str]:
    return [keys] if isinstance(keys, str) else list(keys)


def _values(loop: PregelLoop) -> dict[str, Any]:
    return dict(read_channels(loop.channels, _keys(loop.stream_keys)))


def _writes(loop: PregelLoop, tasks: list[PregelExecutableTask]) -> list[tuple[str, Any]]:
    keys = set(_keys(loop.stream_keys))
    return [(key, value) for task in tasks for key, value in list(task.writes) if key in keys]


def _outputs(loop: PregelLoop, changed: dict[str, Any]) -> object:
    """Only what the last nodes wrote, since the whole state holds results that the agent never vouched for."""
    if isinstance(loop.output_keys, str):
        return changed.get(loop.output_keys)
    return {key: value for key, value in changed.items() if key in loop.output_keys} or None


def _place(config: Any) -> object:
    return config.get("metadata", {}).get("langgraph_checkpoint_ns")
