"""Recipes, training material and the Accelerate loop."""
