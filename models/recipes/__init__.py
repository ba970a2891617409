"""Recipes: named choices of extractor, detector and settings."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from models.errors import Refusal
from models.recipes.base import NetworkRecipe, PublishedRecipe, Recipe, TrainingSet
from models.recipes.encoder import Encoder
from models.recipes.fusion import Fusion
from models.recipes.papers.autoencoder import Autoencoder, SectionAutoencoder
from models.recipes.papers.convnext import Convnext, ConvnextOneModel
from models.recipes.papers.mobilenet import Mobilenet
from models.recipes.papers.outlier_exposure import OutlierExposure
from models.recipes.spectral import SpectralOnly
from models.validation import InvalidValues

DEFAULT_RECIPE = "fusion"
RECIPES: dict[str, type[Recipe]] = {
    "fusion": Fusion,
    "spectral": SpectralOnly,
    "encoder": Encoder,
    "outlier-exposure": OutlierExposure,
    "convnext": Convnext,
    "convnext-one-model": ConvnextOneModel,
    "autoencoder": Autoencoder,
    "section-autoencoder": SectionAutoencoder,
    "mobilenet": Mobilenet,
}

__all__ = ["DEFAULT_RECIPE", "RECIPES", "Choice", "NetworkRecipe", "Recipe", "TrainingSet", "settings_schema"]


@dataclass(frozen=True)
class Choice:
    """A recipe's name, and the settings that the user changed."""

    name: str = DEFAULT_RECIPE
    settings: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{key}={json.dumps(value)}" for key, value in self.settings.items())])

    def recipe(self, device: str = "cpu") -> Recipe:
        """The validated recipe, with the defaults that suit the device."""
        if self.name not in RECIPES:
            raise Refusal(f"There is no recipe {self.name!r}. Choose from {', '.join(RECIPES)}.")
        kind = RECIPES[self.name]
        try:
            return kind.model_validate(kind.defaults(self.settings, device) | self.settings)
        except ValidationError as error:
            known = f"Its settings are `{'`, `'.join(kind.model_fields)}`."
            raise InvalidValues(f"Wrong setting for {self.name}.", error.errors(), known) from None


def settings_schema(name: str) -> dict[str, Any]:
    """A JSON Schema for each setting. `default` holds on a CPU, and `defaults` gives each preset's if they differ."""
    kind = RECIPES[name]
    settings: dict[str, Any] = kind.model_json_schema()["properties"]
    if issubclass(kind, PublishedRecipe):
        presets = (Choice(name, {"preset": preset}).recipe() for preset in ("paper", "reduced"))
        paper, reduced = (recipe.model_dump(mode="json") for recipe in presets)
        for key, schema in settings.items():
            schema["default"] = reduced[key]
            if paper[key] != reduced[key]:
                schema["defaults"] = {"paper": paper[key], "reduced": reduced[key]}
    return settings
