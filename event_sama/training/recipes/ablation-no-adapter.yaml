# The projector alone.
extends: ablation-baseline
output_dir: runs/ablation-no-adapter
config: {use_adapter: false}
train: [stem, projector, aggregator, seg_projection, segmenter.mask_decoder]
