from aqa_pipeline.extractors.backbones import BACKBONES as BACKBONES
