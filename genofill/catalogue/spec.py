"""What an installation is asked to do."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from genofill.training.spec import TrainOptions, parse_bins
from models_store.manifests import PanelName


class InstallOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    catalogue: PanelName = Field(description="The catalogue's entry.")
    panel: PanelName = Field(default="", description="The panel's name. By default, the entry's.")
    chromosomes: Annotated[str, Field(max_length=1000)] | None = Field(
        default=None, description="Only these, such as 21,22 or 1-5,X. Others can be added later."
    )
    missing_rate: str | None = Field(default=None, description=TrainOptions.model_fields["missing_rate"].description)

    @model_validator(mode="before")
    @classmethod
    def _name_after_entry(cls, given: Any) -> Any:
        return given | {"panel": given.get("panel") or given.get("catalogue")} if isinstance(given, dict) else given

    @field_validator("missing_rate")
    @classmethod
    def _check_bins(cls, text: str | None) -> str | None:
        parse_bins(text)
        return text


class InstallJob(BaseModel):
    options: InstallOptions
    panels_dir: Path
    work_dir: Path
    source: str | None = None  # a folder or a mirror's URL, which has the files under their own names
