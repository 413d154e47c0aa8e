# The paper's earlier run, without VidSTG, Flickr30k and GranD-f.
extends: paper
output_dir: runs/paper-earlier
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
  - {source: gcg_openpsg}
  - {source: gcg_refcocog}
  - {source: sama239k, repeats: 2, without: ["*VidSTG*"]}
