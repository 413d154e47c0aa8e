# Both channels hold the mean of ON and OFF. The exported processor keeps this, so evaluation follows.
extends: ablation-baseline
output_dir: runs/ablation-no-polarity
feature_extractor: {merge_polarities: true}
