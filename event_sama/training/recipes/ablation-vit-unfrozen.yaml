# The ViT's last six layers are trained too.
extends: ablation-baseline
output_dir: runs/ablation-vit-unfrozen
train: [stem, "vision_tower.encoder.layer[-6:]", projector, adapter, aggregator, seg_projection, segmenter.mask_decoder]
