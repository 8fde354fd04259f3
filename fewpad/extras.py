"""Optional dependencies, and the command that installs each."""

from importlib.util import find_spec

from fewpad.errors import MissingExtraError

LEARN2LEARN = (
    "pip install --no-deps learn2learn==0.2.0 --config-settings=--build-option=build_ext"
    " && pip install gym scipy requests tqdm"
)
COMMANDS = {
    "learn2learn": LEARN2LEARN,
    "av": 'pip install -e ".[video]"',
    "distributed": 'pip install -e ".[dask]"',
    **dict.fromkeys(("fastapi", "uvicorn", "prometheus_client", "python_multipart"), 'pip install -e ".[server]"'),
    **dict.fromkeys(("open_clip", "transformers", "peft", "num2words"), 'pip install -e ".[baselines]"'),
}


def require(purpose: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(f"{purpose} needs {module}. In fewpad's folder, run: {COMMANDS[module]}")
