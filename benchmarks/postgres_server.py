"""A scratch PostgreSQL server for tests and benchmarks. It listens only on a Unix socket in its own folder."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

PASSWORD = "s3cret@/word"
USER_FOR_ROOT = "nobody"  # PostgreSQL will not run as root


def programs() -> Path | None:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found and os.name == "posix" else None


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder, self._user = folder, USER_FOR_ROOT if os.getuid() == 0 else None
        self.url = f"postgresql://fewpad:{quote(PASSWORD, safe='')}@{quote(str(folder), safe='')}/postgres"
        (folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (folder, folder / "password"):
                shutil.chown(path, self._user)
        self._run("initdb", "-U", "fewpad", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")

    def start(self) -> None:
        options = f"-c listen_addresses= -c fsync=off -k {self.folder} -p 5432"
        self._run("pg_ctl", "start", "--log=log", "-o", options)

    def stop(self) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--mode=fast")

    def _run(self, program: str, *arguments: str) -> None:
        command = [f"{programs()}/{program}", *arguments, "-D", str(self.folder / "data")]
        subprocess.run(
            command, cwd=self.folder, user=self._user, env={"LC_ALL": "C"}, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def running() -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="fewpad-") as folder:
        server = Server(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
