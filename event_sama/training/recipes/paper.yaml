# The paper's full run: 4 epochs of its mix at a global batch of 48.
#   event-sama init sama-4b-paper --base Sunye2311/SAMA_4B --recipe paper
model: sama-4b-paper
corpus: corpus-paper
output_dir: runs/paper
reset: [aggregator]
train: [stem, projector, adapter, aggregator, seg_projection, segmenter.mask_decoder]
epochs: 4
batch_size: 48
micro_batch_size: 3
still_window_us: 600002  # from the saccade's end, this reaches back over all of it
gradient_checkpointing: true
workers: 8
validation: {source: mevis, split: valid_u, every: 5000}
mix:
  - {source: refcoco, repeats: 4}
  - {source: refcoco_plus, repeats: 4}
  - {source: refcocog, repeats: 4}
  - {source: llava}
  - {source: mevis, repeats: 4}
  - {source: revos, repeats: 2}
  - {source: ref_youtube_vos, repeats: 4}
  - {source: lvvis, repeats: 2}
  - {source: chatunivi}
  - {source: ref_sav, repeats: 4}
  - {source: gcg_grandf, repeats: 10}
  - {source: gcg_flickr30k}
  - {source: gcg_openpsg}
  - {source: gcg_refcocog}
  - {source: sama239k, repeats: 2}
