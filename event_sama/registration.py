"""Importing this makes the Auto classes and `pipeline` of transformers know Event-SAMA."""

from transformers import AutoConfig, AutoFeatureExtractor, AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from event_sama.modeling_event_sama.configuration import EventSamaConfig
from event_sama.modeling_event_sama.modeling import EventSamaModel
from event_sama.pipeline import TASK, EventSegmentationPipeline
from event_sama.processing.feature_extraction import EventFeatureExtractor
from event_sama.processing.processor import EventProcessor

AutoConfig.register(EventSamaConfig.model_type, EventSamaConfig)
AutoModel.register(EventSamaConfig, EventSamaModel)
AutoFeatureExtractor.register(EventSamaConfig, EventFeatureExtractor)
AutoProcessor.register(EventSamaConfig, EventProcessor)
PIPELINE_REGISTRY.register_pipeline(TASK, EventSegmentationPipeline, pt_model=AutoModel, type="multimodal")
