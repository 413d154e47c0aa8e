"""What a stage minimises. `answer` is the whole model's loss; the others train one part cheaply."""
