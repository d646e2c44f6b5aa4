"""Describes tasks and their bundles, for `/models` and `earbone models`."""

from pydantic import BaseModel, Field

from earbone.bundle.manifest import Evaluation, Manifest, Pretrained
from earbone.errors import EarboneError, NotFoundError
from earbone.grid import Grid
from earbone.model import Scope
from earbone.result import Notice
from earbone.target import Target, TwoClasses
from earbone_service.api.registry import Registry


class SubsystemInfo(BaseModel):
    encoder: str
    back_end: str
    weight: float


class BundleInfo(BaseModel):
    version: str
    parent: str | None = Field(description="The version that this one was adapted from.")
    created: str
    scope: Scope
    target: Target
    grid: Grid
    threshold: float | None = Field(description="Of two classes. With many, `target` has each one's.")
    subsystems: dict[str, SubsystemInfo]
    metrics: dict[str, Evaluation]
    terms: str
    pretrained: dict[str, Pretrained] = Field(description="Others' models in it, by stage, with their licences.")
    notices: list[Notice]


class TaskInfo(BaseModel):
    task: str
    versions: list[str]
    active: str | None = Field(description="The version that answers requests. Null if none loads.")
    failure: Notice | None = Field(description="Why the version marked active is not the one in use.")
    bundle: BundleInfo | None


class Catalogue(BaseModel):
    tasks: list[TaskInfo]


def _bundle_info(manifest: Manifest) -> BundleInfo:
    model = manifest.model
    subsystems = {
        name: SubsystemInfo(
            encoder=model.embedder.encoders[subsystem.encoder].kind,
            back_end=subsystem.back_end.kind,
            weight=model.fusion.weights[name],
        )
        for name, subsystem in model.subsystems.items()
    }
    return BundleInfo(
        version=manifest.version,
        parent=manifest.parent,
        created=manifest.created,
        scope=model.scope,
        target=model.target,
        grid=model.embedder.grid,
        threshold=model.target.threshold if isinstance(model.target, TwoClasses) else None,
        subsystems=subsystems,
        metrics=manifest.metrics,
        terms=manifest.terms,
        pretrained=manifest.pretrained,
        notices=manifest.notices,
    )


def describe_task(registry: Registry, task: str, version: str | None = None) -> TaskInfo:
    """With the details of `version`, or of the bundle in use."""
    failure = None
    serving = None
    try:
        serving = registry.active(task).manifest
        registry.version(task, None)
    except EarboneError as error:
        if isinstance(error, NotFoundError) and task not in registry.tasks():
            raise
        failure = Notice(code=error.code, message=error.message)
    shown = registry.version(task, version).manifest if version else serving
    return TaskInfo(
        task=task,
        versions=list(registry.store.versions(task)),
        active=serving.version if serving else None,
        failure=failure,
        bundle=_bundle_info(shown) if shown else None,
    )


def describe_all(registry: Registry) -> Catalogue:
    return Catalogue(tasks=[describe_task(registry, task) for task in registry.tasks()])
