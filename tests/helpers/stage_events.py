"""A progress listener that records the events of each stage."""

from dask_graphon.runtime.progress import StageStarted


class StageRecorder:
    """Records progress events by stage, and passes each to `on_event(stage_name, event)`."""

    def __init__(self, on_event=None):
        self._on_event = on_event
        self._stage_name = None
        self._records = []

    def __call__(self, event):
        if isinstance(event, StageStarted):
            self._stage_name = event.name
        self._records.append((self._stage_name, event))
        if self._on_event is not None:
            self._on_event(self._stage_name, event)

    def count_events(self, stage_name, event_type):
        """Return the number of events of `event_type` in the stages named `stage_name`."""
        matching_events = [
            event
            for recorded_stage_name, event in self._records
            if recorded_stage_name == stage_name and isinstance(event, event_type)
        ]
        return len(matching_events)

    def list_events(self, event_type):
        """Return the events of `event_type` from all stages."""
        return [event for _, event in self._records if isinstance(event, event_type)]
