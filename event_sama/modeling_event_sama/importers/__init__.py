"""Turns SAMA, Sa2VA and the Event-SAMA authors' checkpoints into ordinary checkpoints of `EventSamaModel`."""

from event_sama.modeling_event_sama.importers.checkpoint import ImportReport, import_checkpoint

__all__ = ["ImportReport", "import_checkpoint"]
