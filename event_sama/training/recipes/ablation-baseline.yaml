# What the paper's six ablations are compared with: one epoch, with a complete schedule.
extends: paper
output_dir: runs/ablation-baseline
epochs: 1
