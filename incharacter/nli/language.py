"""Detect text in a language that a model was not trained on."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, lru_cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

# English that is classified as foreign goes unchecked, so the evidence must be strong.
_MAX_KNOWN_PROBABILITY = 0.002
_MIN_TEXT_BYTES, _SAMPLE_CHARACTERS = 24, 2_000
_MIN_ASCII_CHARACTERS = 16  # "Bye. Bye!" is classified as Luganda


@cache
def preload_language_identifier() -> Future[LanguageIdentifier]:
    """Start loading the shared identifier in a thread, since it is slow to decompress."""
    executor = ThreadPoolExecutor(1)
    future = executor.submit(LanguageIdentifier.from_model_file, MODEL_FILE, norm_probs=True)
    executor.shutdown(wait=False)
    return future


def find_foreign_language(
    text: str, known_languages: Collection[str], context: str = ""
) -> str | None:
    """Return the ISO 639 code of `text`'s language, unless it may be in `known_languages`.

    A short `text`, which may be only a name, is classified together with `context`.
    """
    if not any(map(str.isalpha, text)):
        return None
    if len(text.encode(errors="replace")) < _MIN_TEXT_BYTES:
        text = f"{context} {text}"
    if text.isascii() and len(text.strip()) < _MIN_ASCII_CHARACTERS:
        return None
    ranking = _rank_languages(text[:_SAMPLE_CHARACTERS])
    known_probability = sum(ranking.get(code, 0.0) for code in known_languages)
    return next(iter(ranking)) if known_probability < _MAX_KNOWN_PROBABILITY else None


@lru_cache(maxsize=256)
def _rank_languages(text: str) -> dict[str, float]:
    identifier = preload_language_identifier().result()
    return dict(identifier.rank(text.encode(errors="replace").decode().lower()))
