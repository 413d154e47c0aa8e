"""From event files to what the model reads."""
