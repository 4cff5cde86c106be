"""How a process of the service sets itself up. `prepare_process` precedes other imports."""

import gc
import multiprocessing
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from app import logs
from app.settings import MEBIBYTE, Settings


def prepare_process() -> Settings:
    """Read the settings, and set up the log and the libraries by them."""
    settings = Settings()
    if not os.access(Path(__file__).parent, os.W_OK):  # compiled code is kept beside its source
        os.environ.setdefault("NUMBA_CACHE_DIR", str(settings.data_dir.resolve() / "compiled"))
    # Arrow's own allocator reserves a gibibyte up front, which a job's memory limit would count.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # each client holds a file, and the usual soft limit is 1024
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.set_threshold(*gc.get_threshold()[:2], 100)  # a full collection walks each module and model
    sys.meta_path.insert(0, _WithoutExtras())
    logs.configure(settings)
    _fit_container(settings)
    return Settings()


def _fit_container(settings: Settings) -> None:
    from joblib import cpu_count  # which, unlike BLAS and Arrow, sees a container's limit
    from threadpoolctl import threadpool_limits

    from core.base.memory import container_bytes

    if "OMP_NUM_THREADS" not in os.environ and "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OMP_NUM_THREADS"] = str(cpu_count())
        threadpool_limits(cpu_count())
    room = container_bytes() / MEBIBYTE
    shares = {
        "job_slots": cpu_count(),
        "job_memory_mb": room,
        "model_cache_mb": room / 4,
        "max_buffered_mb": room / 30,
        "max_json_values": room * MEBIBYTE / 200,
    }
    for name, most in shares.items():
        if name not in settings.model_fields_set and most < getattr(settings, name):
            os.environ[f"FITSERVE_{name.upper()}"] = str(int(most))


def set_numba_up() -> None:
    """As the first compiled call would, but without SciPy's BLAS, which costs 7 MB: Numba imports
    that only to see that it is there, and no loop uses it. No other thread may be importing."""
    from numba.core.registry import cpu_target

    is_hidden = sys.modules.setdefault("scipy.linalg", None) is None  # type: ignore[arg-type]
    try:
        cpu_target.target_context.refresh()
    finally:
        if is_hidden:
            del sys.modules["scipy.linalg"]


def exit_with_parent() -> None:
    """In a child process, end as soon as the parent does, even by `kill -9`."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()


def on_stop_signal(notice: Callable[[], None]) -> None:
    """Call `notice` ahead of the handlers that SIGINT and SIGTERM have now."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(earlier := signal.getsignal(number)):

            def handle(*args: Any, earlier: Any = earlier) -> None:
                notice()
                earlier(*args)

            signal.signal(number, handle)


def shorten_pauses() -> None:
    """Keep the collector and other threads from holding up the event loop."""
    gc.freeze()  # a full collection would otherwise walk every imported module's objects
    sys.setswitchinterval(0.0005)  # the loop waits this long for the GIL after each system call


class _WithoutExtras:
    """Hides what libraries import wherever it is installed, and is of no use here: Arrow's pandas
    costs 40 MB, and uvicorn's reloader 1 MB."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in ("pandas", "watchfiles"):
            raise ModuleNotFoundError(f"The service does not use {name}.", name=name)
