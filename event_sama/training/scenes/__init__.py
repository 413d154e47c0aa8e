"""The starter's training material: seeded composites of annotated photographs and clips, seen by a simulated sensor."""
