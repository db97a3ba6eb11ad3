"""The broad recipe, on which our own networks learn: many scenes, lenses, motions and sensors."""

from burstcli.simulation.broad.recipe import BroadBatch, BroadRecipe

__all__ = ["BroadBatch", "BroadRecipe"]
