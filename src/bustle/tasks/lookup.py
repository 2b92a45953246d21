"""Making the task that a config names."""

from typing import TYPE_CHECKING, Any, cast

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from bustle.support.errors import BustleError
from bustle.tasks.base import Task
from bustle.tasks.recipe import Recipe

if TYPE_CHECKING:
    from bustle.training.settings import Spec

_tasks: dict[str, Task[Any]] = {}
_schemas: dict[type[Recipe], DictConfig] = {}


def task_from(spec: "Spec") -> Task[Any]:
    """The task of a `conf/task` file's `task` section."""
    if not isinstance(spec, dict) or not {"_target_", "name"} <= spec.keys():
        raise BustleError("A task's config needs a _target_, and a name that is also its file's.")
    if (key := repr(spec)) not in _tasks:
        if not isinstance(task := instantiate(spec, _convert_="all"), Task):
            raise BustleError(f"{spec['_target_']} is not a subclass of bustle.tasks.base.Task.")
        _tasks[key] = task
    return _tasks[key]


def task_of(recipe: Recipe) -> Task[Any]:
    return task_from(recipe.task_spec)


def _schema(kind: type[Recipe]) -> DictConfig:
    """A recipe's types, writable although its dataclasses are frozen."""
    if kind not in _schemas:
        _schemas[kind] = schema = OmegaConf.structured(kind)
        for node in (schema, *(value for value in schema.values() if isinstance(value, DictConfig))):
            OmegaConf.set_readonly(node, False)
    return _schemas[kind]


def recipe_from(config: dict[str, Any]) -> Recipe:
    """A composed and resolved config, less Hydra's own part, as typed and checked values."""
    task = task_from(config["task"])
    named = config | {"task": task.name, "task_spec": config["task"]}
    return cast(Recipe, OmegaConf.to_object(OmegaConf.merge(_schema(task.recipe_type), named)))
