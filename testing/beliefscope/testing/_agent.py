"""Finds the user's agent, and builds it anew for each trial where it is an object."""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from beliefscope.schemas.belief import Json
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._decorators import AGENT_MARK, AgentOptions
from beliefscope.sdk._guard import explained
from beliefscope.sdk._offline import ToolNotRun
from beliefscope.testing._errors import ReplayError

Function: TypeAlias = Callable[..., Any]
# The thing itself, or MODULE:NAME, where the module may be a file.
Named: TypeAlias = Function | str


class Agent:
    """With a factory, `agent` is only the name of the method, and needed only where several are decorated."""

    def __init__(self, agent: Named | None, factory: Named | None, folder: Path) -> None:
        if agent is None and factory is None:
            raise ReplayError("Name the agent with --agent MODULE:FUNCTION, or with --factory if it is an object.")
        self._factory = None if factory is None else resolved(factory, folder)
        self._method = None
        if self._factory is None:
            assert agent is not None
            self.function = resolved(agent, folder)
            if next(iter(parameters_of(self.function)), None) == "self" or inspect.isclass(self.function):
                raise ReplayError(f"{name_of(agent)} needs an object, so give --factory a function that builds one.")
        else:
            self._method = agent and name_of(agent).replace(":", ".").rpartition(".")[2]
            self.function = self._built()
        self._is_unused = True
        self.options: AgentOptions | None = _options_of(self.function)
        self.home = getattr(self.function, "__module__", None) or "__main__"
        self._first_state = self._state()

    def has_kept_state(self) -> bool:
        """Whether the trials have changed an object that they all share."""
        return bool(self._state() != self._first_state)

    def fresh(self) -> Function:
        if self._factory and not self._is_unused:
            self.function = self._built()
        self._is_unused = False
        return self.function

    def _state(self) -> Json:
        is_function = inspect.isfunction(self.function)
        owner = None if self._factory or is_function else getattr(self.function, "__self__", self.function)
        return Capture().value(dict(getattr(owner, "__dict__", {})))

    def _built(self) -> Function:
        assert self._factory
        made = _as_user_code(self._factory, f"The factory {name_of(self._factory)}")
        if self._method:
            found = getattr(made, self._method, made if _options_of(made) else None)
        elif callable(made) and (inspect.isroutine(made) or _options_of(made)):
            found = made
        else:
            names = [name for name in dir(type(made)) if _options_of(inspect.getattr_static(made, name, None))]
            found = getattr(made, names[0]) if len(names) == 1 else None
        if not callable(found):
            lacks = f"method {self._method}" if self._method else "single @bs.agent method; name one with --agent"
            raise ReplayError(f"The factory built a {type(made).__name__}, which has no {lacks}.")
        return found  # type: ignore[no-any-return]


def resolved(named: Named, folder: Path) -> Function:
    found: Any = named
    if isinstance(named, str):
        module, _, path = named.rpartition(":")
        if not (module and path):
            raise ReplayError(f"{named!r} is not of the form MODULE:FUNCTION, as in support.agents:refund.")
        found = _imported(module, folder)
        for part in path.split("."):
            if not hasattr(found, part):
                raise ReplayError(f"{module} has no {path}.")
            found = getattr(found, part)
    if not callable(found):
        raise ReplayError(f"{name_of(named)} is a {type(found).__name__}; name a function that runs it on a request.")
    return found  # type: ignore[no-any-return]


def name_of(named: object) -> str:
    return named if isinstance(named, str) else getattr(named, "__qualname__", type(named).__name__)


def parameters_of(function: Function) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return {}


def _options_of(function: object) -> AgentOptions | None:
    marks = (getattr(each, AGENT_MARK, None) for each in (function, type(function).__call__))
    return next((each for each in marks if isinstance(each, AgentOptions)), None)


def _imported(module: str, folder: Path) -> object:
    """As `python -m` would find it from the folder, or as `python FILE` would."""
    places = [folder]
    if module.endswith(".py"):
        if not (file := (folder / module).resolve()).is_file():
            raise ReplayError(f"There is no file {file}.")
        module, home = file.stem, file.parent
        while (home / "__init__.py").exists():
            module, home = f"{home.name}.{module}", home.parent
        places.append(home)
    for place in map(str, places):
        sys.path[:0] = [] if place in sys.path else [place]
    importlib.invalidate_caches()
    return _as_user_code(lambda: importlib.import_module(module), f"Importing {module}")


def _as_user_code(function: Function, doing: str) -> Any:
    try:
        return function()
    except ToolNotRun as error:
        raise ReplayError(
            f"{doing} called the tool {error.tool}, which was not run. Put a script's own calls under "
            f'`if __name__ == "__main__"`, or pass --allow {error.tool}.'
        ) from None
    except (Exception, SystemExit) as error:
        raise ReplayError(f"{doing} raised {explained(error)}") from error
