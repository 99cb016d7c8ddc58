"""Ripemap's stages for Spark ML pipelines. A saved pipeline names them by this module."""

from ripemap_app.training.featurizer import InceptionFeaturizer

__all__ = ["InceptionFeaturizer"]
