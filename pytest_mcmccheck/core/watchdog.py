"""A process that kills a run's workers and removes its temporary directory if pytest dies.

A signal handler cannot do this: it misses SIGKILL and ``os._exit``, and waits for compiled code to
return. This file runs as a script, so it imports only the standard library.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

POLL_INTERVAL_SECONDS = 0.2
WORKER_SUFFIX = ".worker"
IS_SUPPORTED = os.name == "posix"


class WatchedDirectory:
    """A temporary directory. Neither it nor the workers registered in it outlive this process.

    Args:
        controller_directory: The directory of the xdist controller. Its removal also triggers the
            cleanup, since an xdist worker outlives its controller.
    """

    def __init__(self, controller_directory: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="mcmccheck-"))
        self._process = None
        if IS_SUPPORTED:
            arguments = map(str, (os.getpid(), self.path, controller_directory or self.path))
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # Out of reach of a signal to pytest's process group.
                start_new_session=True,
            )

    def close(self) -> None:
        """Remove the directory and stop the watchdog."""
        shutil.rmtree(self.path, ignore_errors=True)
        if self._process is not None:
            self._process.kill()
            self._process.communicate()


def register_worker(directory: Path) -> None:
    """Have the directory's watchdog kill the calling process. Exit if it has already cleaned up."""
    if not IS_SUPPORTED:
        return
    path = directory / f"{os.getpid()}{WORKER_SUFFIX}"
    with suppress(FileNotFoundError):
        # The lock lasts as long as this process, so a reused pid is never killed.
        os.lockf(os.open(path, os.O_RDWR | os.O_CREAT), os.F_LOCK, 0)
    if not path.exists():
        os._exit(1)


def kill_workers(directory: Path) -> None:
    """Kill the workers that are registered in ``directory``, each before its own commands."""
    for path in directory.glob(f"*{WORKER_SUFFIX}"):
        if _is_locked(path):
            _kill_process_tree(int(path.stem))


def _wait_for_exit(parent_pid: int, controller_directory: Path) -> None:
    # stdin reaches EOF when the parent dies, unless a fork of the parent holds the pipe open.
    while os.getppid() == parent_pid and controller_directory.exists():
        if select.select([sys.stdin], [], [], POLL_INTERVAL_SECONDS)[0]:
            return


def _clean_up(directory: Path) -> None:
    # Renamed first, so that a worker which is still starting cannot register too late.
    renamed = directory.with_name(f"{directory.name}-removed")
    with suppress(OSError):
        directory.rename(renamed)
    kill_workers(renamed)
    shutil.rmtree(renamed, ignore_errors=True)
    # filelock creates the directory again if an xdist worker was acquiring a lock just then.
    time.sleep(POLL_INTERVAL_SECONDS)
    shutil.rmtree(directory, ignore_errors=True)


def _is_locked(path: Path) -> bool:
    with path.open("r+b") as file:
        try:
            os.lockf(file.fileno(), os.F_TEST, 0)
        except BlockingIOError, PermissionError:
            return True
    return False


def _kill_process_tree(pid: int) -> None:
    """Kill a worker and, where /proc lists them, the commands that it is running."""
    child_pids: list[int] = []
    with suppress(OSError):
        for path in Path(f"/proc/{pid}/task").glob("*/children"):
            child_pids += map(int, path.read_text().split())
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)
    for child_pid in child_pids:
        _kill_process_tree(child_pid)


if __name__ == "__main__":
    # A job scheduler sends SIGTERM to every process of the job.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _wait_for_exit(int(sys.argv[1]), Path(sys.argv[3]))
    _clean_up(Path(sys.argv[2]))
