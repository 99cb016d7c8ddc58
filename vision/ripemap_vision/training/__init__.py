"""Data sets, and the building, training, scoring and converting of models."""
