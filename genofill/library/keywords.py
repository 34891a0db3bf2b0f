"""A public function takes its keywords from a model, so that each option is declared once."""

import inspect
import os
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from pydantic import BaseModel, Field, ValidationError

from genofill.paths import DATA_DIR_VARIABLE, DEFAULT_DATA_DIR, Location, existing_files
from genofill_core.errors import InputError
from genofill_core.progress import Report, ignore

Keywords = ParamSpec("Keywords")
Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result", covariant=True)


class OptionError(InputError):
    """Keeps the option's name apart, so that the command line can spell it as a flag."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(option, problem)
        self.option, self.problem = option, problem

    def __str__(self) -> str:
        return f"Option `{self.option}`: {self.problem}"


class Common(BaseModel):
    """The keywords of every public function."""

    data_dir: Location | None = Field(
        default=None, description=f"Holds the panels. By default ${DATA_DIR_VARIABLE}, or else ./{DEFAULT_DATA_DIR}."
    )
    progress: Report = Field(default=ignore, description="Is called with each `Progress`.")

    @property
    def data_folder(self) -> Path:
        return Path(self.data_dir or os.environ.get(DATA_DIR_VARIABLE) or DEFAULT_DATA_DIR).resolve()

    def only(self, model: type[Model]) -> Model:
        return model.model_validate(self.model_dump(include=set(model.model_fields), exclude_unset=True))


class Function(Protocol[Keywords, Result]):
    def __call__(
        self, files: Location | Iterable[Location] = (), *args: Keywords.args, **keywords: Keywords.kwargs
    ) -> Result: ...


def keywords_of(
    model: Callable[Keywords, Model],
) -> Callable[[Callable[[list[Path], Model], Result]], Function[Keywords, Result]]:
    """Offer `work(paths, options)` as `work(files, **keywords)`, for type checkers and for help() too."""
    fields = cast(type[BaseModel], model).model_fields

    def decorate(work: Callable[[list[Path], Model], Result]) -> Function[Keywords, Result]:
        @wraps(work, assigned=("__module__", "__name__", "__qualname__"))
        def public(files: Location | Iterable[Location] = (), **keywords: Any) -> Result:
            if unknown := sorted(keywords.keys() - fields.keys()):
                (nearest,) = get_close_matches(unknown[0], fields, 1, cutoff=0)
                advice = f"Did you mean `{nearest}`? The options are {', '.join(sorted(fields))}."
                raise OptionError(unknown[0], f"genofill.{work.__name__} has no such option. {advice}")
            try:
                options = cast(Callable[..., Model], model)(**keywords)
            except ValidationError as error:
                first = error.errors()[0]
                raise OptionError(str(first["loc"][0]), first["msg"].removeprefix("Value error, ")) from None
            return work(existing_files(files), options)

        own = inspect.signature(public, follow_wrapped=False)
        parameters = [own.parameters["files"], *inspect.signature(model).parameters.values()]
        returned = inspect.signature(work).return_annotation
        vars(public)["__signature__"] = own.replace(parameters=parameters, return_annotation=returned)
        described = (f"{name}: {field.description}" for name, field in fields.items())
        public.__doc__ = "\n".join([inspect.getdoc(work) or "", "", *described])
        return cast(Function[Keywords, Result], public)

    return decorate
