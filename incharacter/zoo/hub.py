"""Fetch base checkpoints from Hugging Face. A cached checkpoint needs no network."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from incharacter.core.errors import ModelError
from incharacter.zoo.registry import ModelSpec, describe_choices

logger = logging.getLogger(__name__)

_ALLOW_PATTERNS = ["*.json", "model*.safetensors", "*.model", "vocab.txt", "merges.txt", "*.jinja"]
_IGNORE_PATTERNS = ["onnx/*", "openvino/*"]
_TIMEOUT_SECONDS = 60


def fetch_base_checkpoint(spec: ModelSpec, complete: bool = True) -> Path:
    """Return the directory of `spec`'s base checkpoint, downloading it if necessary.

    With `complete`, the local copy must have every file of the hub's listing, so an interrupted
    download is resumed. Otherwise any local copy is accepted, which suffices to read the revision.
    """
    if Path(spec.base).is_absolute():
        if not Path(spec.base).is_dir():
            raise ModelError(
                f"{spec.name} was trained from {spec.base}, which does not exist. Restore it."
            )
        return Path(spec.base)

    from huggingface_hub import errors, get_cached_repo_tree, model_info, snapshot_download

    def fetch_snapshot(local_only: bool) -> Path:
        return Path(
            snapshot_download(
                spec.base,
                revision=spec.revision,
                allow_patterns=_ALLOW_PATTERNS,
                ignore_patterns=_IGNORE_PATTERNS,
                local_files_only=local_only,
            )
        )

    directory = None
    with suppress(OSError, errors.CachedRepoTreeNotFoundError):
        directory = fetch_snapshot(local_only=True)  # verifies files against a cached listing
        if not complete or get_cached_repo_tree(spec.base, revision=directory.name):
            return directory
    try:
        logger.info("Fetching %s", spec.base)
        if spec.revision and not directory:
            # Offline, this fails immediately, whereas a pinned download keeps retrying.
            with suppress(errors.HfHubHTTPError):
                model_info(spec.base, revision=spec.revision, timeout=_TIMEOUT_SECONDS)
        directory = fetch_snapshot(local_only=False)
    except Exception as error:  # the hub client propagates its HTTP library's errors
        raise _create_download_error(spec, error) from None
    return directory


def read_label_names(spec: ModelSpec) -> list[str]:
    """Return the class names of `spec`'s base checkpoint, in the order of its outputs."""
    config_path = fetch_base_checkpoint(spec, complete=False) / "config.json"
    if not config_path.exists():
        config_path = fetch_base_checkpoint(spec) / "config.json"
    try:
        names = json.loads(config_path.read_bytes()).get("id2label") or {}
        return [str(names[index]) for index in sorted(names, key=int)]
    except (OSError, ValueError, AttributeError) as error:
        raise ModelError(
            f"Can't read {config_path} ({error}). Use a transformers checkpoint."
        ) from None


def _create_download_error(spec: ModelSpec, error: BaseException) -> ModelError:
    """Return the advice for `error`, which the hub client raised while downloading `spec`."""
    from huggingface_hub import errors

    # The client reports some HTTP errors as the cause of a LocalEntryNotFoundError.
    chain = (error, error.__cause__)
    status_codes = {getattr(getattr(link, "response", None), "status_code", None) for link in chain}
    if any(isinstance(link, errors.GatedRepoError) for link in chain):
        return ModelError(
            f"{spec.base} is a gated model. Request access at https://huggingface.co/{spec.base}, "
            "then set HF_TOKEN to a token of that account, or run: hf auth login"
        )
    if 429 in status_codes:
        return ModelError(
            f"Can't download {spec.base}: huggingface.co is limiting your requests (HTTP 429). "
            "Wait a few minutes and try again, or set HF_TOKEN for a higher limit."
        )
    is_unknown = isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError)
    if is_unknown or status_codes & {401, 403, 404}:
        return _create_unknown_model_error(spec)
    return ModelError(
        f"Can't download {spec.base} from huggingface.co ({type(error).__name__}). The first "
        "run needs a network connection and free disk space: check both, and try again."
    )


def _create_unknown_model_error(spec: ModelSpec) -> ModelError:
    return ModelError(
        f"Unknown model {spec.base}: Hugging Face has none of that name that you may read. "
        + describe_choices(spec.kind)
    )
