"""Let faiss and torch share a process on macOS, where each wheel has its own OpenMP runtime."""

from collections.abc import MutableMapping


def configure_openmp(platform: str, environment: MutableMapping[str, str]) -> None:
    """Set OpenMP's defaults in `environment` if `platform` is macOS, before either library loads.

    The second runtime to start aborts the process unless KMP_DUPLICATE_LIB_OK is set. Even then,
    the worker threads of whichever library was imported second crash, so neither may start any.
    `faiss.omp_set_num_threads` would limit only faiss, and only in the calling thread.
    """
    if platform == "darwin":
        environment.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
        environment.setdefault("OMP_NUM_THREADS", "1")
