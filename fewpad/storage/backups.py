"""Backups and packs: whole copies of a registry."""

import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from fewpad.detector.model import Model
from fewpad.errors import RefusedChangeError, RegistryError
from fewpad.files import drafted
from fewpad.locations import RegistryLocation
from fewpad.runtime.weights import NETWORK_FOLDER, exported
from fewpad.storage.database import Database
from fewpad.storage.sqlite import FILE_NAME, LOCK_NAME, make_private
from fewpad.storage.store import Store

INNER_BACKUPS = "backups"  # within a registry's folder, where `switch_model` puts its own


def back_up(store: Store, target: RegistryLocation, *, with_traffic: bool = True) -> None:
    if isinstance(target, Path):
        _require_new(target)
    store.copy_to(target, with_traffic=with_traffic)


def new_inner_backup(registry: RegistryLocation) -> Path:
    """The default place of `switch_model`'s backup: inside the registry's folder, where an erasure can find it."""
    if not isinstance(registry, Path):
        raise RefusedChangeError("Name a new folder for the backup that comes first, with backup= (--backup).")
    return registry / INNER_BACKUPS / datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")


def inner_backups(registry: RegistryLocation) -> list[Path]:
    """Oldest first."""
    return sorted((registry / INNER_BACKUPS).glob("????-??-??T??????.??????")) if isinstance(registry, Path) else []


def holds_subject(backup: Path, subject: str) -> bool:
    """A backup that cannot be read counts as holding everyone."""
    try:
        with closing(Database(backup)) as copy, copy.reading():
            query = "SELECT 1 FROM shots WHERE subject = $1 UNION SELECT 1 FROM calibrations WHERE record LIKE $2"
            return bool(copy.sql.execute(query, (subject, f"%{subject}%")).fetchone())
    except RegistryError:
        return True


def delete_inner_backups(registry: RegistryLocation) -> int:
    """Delete them entirely: an earlier model embedded their shots, so the erased ones cannot be picked out."""
    backups = inner_backups(registry)
    for backup in backups:
        shutil.rmtree(backup)
    return len(backups)


def pack(store: Store, model: Model, target: RegistryLocation) -> None:
    """A pack is for handing on, such as to a container's user, so it has no cases, and the umask's permissions."""
    if not isinstance(target, Path):
        raise RegistryError(f"A pack is a folder. To copy the registry to {target}, back it up there.")
    _require_new(target)
    networks = {target / NETWORK_FOLDER / path.name: path for path in map(exported, model.backbones)}
    make_private(target)
    for copy, network in networks.items():
        with drafted(copy) as draft:
            shutil.copyfile(network, draft)
    store.copy_to(target, with_traffic=False)  # last, so that a pack that opens is whole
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
