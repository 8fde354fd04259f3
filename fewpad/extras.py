"""Optional dependencies, and the command that installs each."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from fewpad.errors import MissingExtraError

EXTRAS = {
    "train": (
        "torch",
        "timm",
        "accelerate",
        "jinja2",
        "matplotlib",
        "onnx",
        "onnxscript",
        "optuna",
        "sklearn",
        "tensorboard",
    ),
    "baselines": ("open_clip", "transformers", "peft", "num2words"),
    "hub": ("huggingface_hub",),
    "dask": ("distributed",),
    "postgres": ("psycopg",),
    "server": ("fastapi", "uvicorn", "prometheus_client", "python_multipart"),
    "video": ("av",),
}
COMMANDS = {module: f'pip install -e ".[{extra}]"' for extra, modules in EXTRAS.items() for module in modules} | {
    "learn2learn": "pip install --no-deps learn2learn==0.2.0 --config-settings=--build-option=build_ext"
    " && pip install gym scipy requests tqdm"
}


def require(purpose: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(f"{purpose} needs {module}. In fewpad's folder, run: {COMMANDS[module]}")


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Check for a whole extra up front, so that a command does not fail on an import after hours of work."""
    require(purpose, *EXTRAS[extra])
    yield


@contextmanager
def naming_extras(purpose: str) -> Iterator[None]:
    """An optional module that is missing is reported with the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        require(purpose, *COMMANDS.keys() & {str(error.name).partition(".")[0]})
        raise
