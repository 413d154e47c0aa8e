# SAM2's mask decoder is not trained.
extends: ablation-baseline
output_dir: runs/ablation-frozen-decoder
train: [stem, projector, adapter, aggregator, seg_projection]
