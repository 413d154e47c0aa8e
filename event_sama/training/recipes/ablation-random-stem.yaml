# The stem starts from PyTorch's default weight and bias, not from the mean RGB kernel.
extends: ablation-baseline
output_dir: runs/ablation-random-stem
reset: [aggregator, stem]
