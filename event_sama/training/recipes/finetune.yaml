# Fine-tunes the starter on your own labelled recordings. Both encoders stay frozen, so each frame passes them once.
model: starter
corpus: corpus
output_dir: runs/finetune
mix:
  - {source: recordings}
train: [heat_head, segmenter.mask_decoder.transformer]
answers: ["[SEG]."]
cache: true
turns: 3
steps: 500
batch_size: 4
micro_batch_size: 1
learning_rate: 1.0e-4
log_every: 10
save_every: 100
