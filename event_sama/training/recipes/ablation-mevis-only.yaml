# MeViS alone, repeated to keep the number of steps.
extends: ablation-baseline
output_dir: runs/ablation-mevis-only
mix:
  - {source: mevis, repeats: 945}
