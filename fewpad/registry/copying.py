"""Backups and packs: whole copies of a registry."""

import shutil
from pathlib import Path

from fewpad.detector.model import Model
from fewpad.detector.runtime import NETWORK_FOLDER, exported
from fewpad.errors import RegistryError
from fewpad.files import drafted
from fewpad.locations import RegistryLocation
from fewpad.registry.backends.sqlite import FILE_NAME, LOCK_NAME, make_private
from fewpad.registry.store import Store


def back_up(store: Store, target: RegistryLocation) -> None:
    if isinstance(target, Path):
        _require_new(target)
    store.copy_to(target)


def pack(store: Store, model: Model, target: RegistryLocation) -> None:
    """A pack is for handing on, such as to a container's user, so it is as readable as the umask allows."""
    if not isinstance(target, Path):
        raise RegistryError(f"A pack is a folder. To copy the registry to {target}, back it up there.")
    _require_new(target)
    networks = {target / NETWORK_FOLDER / path.name: path for path in map(exported, model.backbones)}
    make_private(target)
    for copy, network in networks.items():
        with drafted(copy) as draft:
            shutil.copyfile(network, draft)
    store.copy_to(target)  # last, so that a pack that opens is whole
    (target / LOCK_NAME).unlink(missing_ok=True)
    mode = (target / NETWORK_FOLDER).stat().st_mode & 0o755
    for file in (*networks, target / FILE_NAME):
        file.chmod(mode & 0o644)
    target.chmod(mode)


def _require_new(folder: Path) -> None:
    """It may be absent, be empty, or hold what a killed attempt left."""
    drafts = set(folder.glob(".draft-*"))
    leftovers = drafts | {folder / NETWORK_FOLDER, folder / LOCK_NAME}
    if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - leftovers):
        raise RegistryError(f"{folder} exists already. Choose another name.")
    for draft in drafts:
        draft.unlink()
