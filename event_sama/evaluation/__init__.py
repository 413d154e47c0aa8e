"""J&F, the benchmarks' averaging rules, protocols and baselines.

Only the measures are imported here, so that they import quickly: `evaluation.run.evaluate` scores a model on a
corpus, and `evaluation.metric.JF` is the metric for the `evaluate` library.
"""

from event_sama.evaluation.measures import jf, picked, track_iou, track_jf

__all__ = ["jf", "picked", "track_iou", "track_jf"]
