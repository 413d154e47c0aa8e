"""Segment an event-camera recording from a sentence (Event-SAMA, arXiv:2610.39676)."""
