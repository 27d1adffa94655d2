"""Where a recording comes from, a server or a file, and where a verdict goes."""

import json
import os
from dataclasses import asdict
from pathlib import Path

from beliefscope.schemas.assembly import parts_of
from beliefscope.schemas.paths import run_route
from beliefscope.schemas.recording import RECORDING_VERSION, Recording
from beliefscope.schemas.records import from_data, to_data
from beliefscope.schemas.replay import Arm, Replay
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import loaded, preview
from beliefscope.schemas.wire import MAX_DEPTH, MAX_REQUEST_BYTES, span_of
from beliefscope.sdk import _process
from beliefscope.sdk._client import ApiError, Client
from beliefscope.testing._errors import ReplayError

Source = str | os.PathLike[str]

# Room for the records around a value.
_DEPTH = MAX_DEPTH + 16


class Recordings:
    """A source is a file if it is a path or names one, and else a run's id."""

    def __init__(self, endpoint: str | None, project: str | None) -> None:
        self._endpoint, self._project = endpoint, project or os.environ.get("BELIEFSCOPE_PROJECT")
        self.client: Client | None = None

    def load(self, source: Source) -> Recording:
        if is_file(source):
            try:
                return _parsed(Path(source).read_bytes(), str(source))
            except OSError as error:
                raise ReplayError(f"The recording {source} can't be read: {error.strerror}.") from None
        try:
            self.client = self.client or self._connect()
            return _parsed(
                self.client.get(f"/api/v1{run_route(str(source))}/recording", project=self._project), "The answer"
            )
        except ApiError as error:
            no_file = f"There is no file {source}. " if str(source).lower().endswith(".json") else ""
            raise ReplayError(f"{no_file}{error}") from None

    def store(self, replay: Replay, project: str, trials: dict[Arm, list[Run]]) -> None:
        """What goes wrong is added to the replay's notes, since the verdict stands anyway."""
        assert self.client
        spans = {
            arm: [asdict(span_of(run.identity, part)) for run in runs for part in parts_of(run)]
            for arm, runs in trials.items()
        }
        if len(json.dumps(spans)) > MAX_REQUEST_BYTES - 2**20:
            spans, replay.control_run_id, replay.changed_run_id = {}, None, None
            replay.notes.append(f"The trials are over {MAX_REQUEST_BYTES >> 20} MiB, so they were not stored.")
        body = {"replay": json.loads(json.dumps(replay, default=to_data)), "trials": spans}
        try:
            self.client.post(f"/api/v1{run_route(replay.run_id)}/replays", body, project=project)
        except ApiError as error:
            replay.control_run_id = replay.changed_run_id = None
            replay.notes.append(f"The verdict was not stored. {error}")

    def _connect(self) -> Client:
        try:
            settings = _process.settings_for(self._endpoint)
            key = settings.headers.get("authorization", "").removeprefix("Bearer ")
            return Client(settings.url, os.environ.get("BELIEFSCOPE_API_KEY") or key, settings.certificate)
        except ValueError as error:
            raise ReplayError(f"Nothing was replayed, because {error}.") from None


def is_file(source: Source) -> bool:
    return not isinstance(source, str) or (source.lower().endswith(".json") and os.path.exists(source))


def as_file(recording: Recording) -> str:
    return json.dumps(recording, default=to_data, ensure_ascii=False, indent=1) + "\n"


def _parsed(text: bytes, name: str) -> Recording:
    try:
        data = loaded(text.decode(json.detect_encoding(text)), _DEPTH)
        version = data.get("recording_version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > RECORDING_VERSION:
            raise ReplayError(f"{name} is a recording of a newer Beliefscope (format {version}); upgrade this one.")
        recording = from_data(Recording, data)
    except (ValueError, RecursionError) as error:
        raise ReplayError(f"{name} is no recording, as `beliefscope make-test` writes them: {error}.") from None
    ids = [run.identity.run_id for run in recording.runs]
    if recording.run_id not in ids or [report.run_id for report in recording.reports] != ids:
        raise ReplayError(f"{name} lacks the run {preview(recording.run_id)}, or a report on one of its runs.")
    return recording
