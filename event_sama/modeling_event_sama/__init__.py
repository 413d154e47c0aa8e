"""The model, its parts and the importers."""
