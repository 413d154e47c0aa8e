# The paper's model, mix and schedule on sensor-like events, seen through the shipped renderer.
#   event-sama init sama-4b-sensor --base Sunye2311/SAMA_4B --recipe sensor
extends: paper
model: sama-4b-sensor
corpus: corpus-sensor
output_dir: runs/sensor
reset: []  # the encoders see pictures, so SAMA's aggregator is worth keeping
still_window_us: null
