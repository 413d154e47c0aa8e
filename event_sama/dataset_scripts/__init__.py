"""From RGB sources to an event corpus."""
