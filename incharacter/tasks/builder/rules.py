"""The NLI label of two triples.

The tables follow the paper, and the half of Dialogue NLI's rows that agreement.py leaves unscored.
"""

from collections.abc import Iterable

from incharacter.tasks.builder.triples import BLANK, Triple

POSSESSIONS = frozenset(
    ("have", "own", "have_pet", "have_chidren", "have_sibling", "have_family", "have_vehicle")
)
"""Independent relations: having one thing says nothing about having another."""

EXCLUSIVE_RELATIONS = {
    "has_profession": 58.0,
    "employed_by_general": 11.0,
    "want_job": 4.0,
    "marital_status": 3.5,
    "live_in_citystatecountry": 3.0,
    "attend_school": 2.5,
    "school_status": 2.0,
    "favorite_food": 1.5,
    "favorite_music_artist": 1.0,
    "job_status": 1.5,
    "employed_by_company": 1.0,
    "previous_profession": 1.0,
    "place_origin": 1.0,
    "gender": 0.3,
    "nationality": 0.2,
} | {
    f"favorite_{kind}": 0.2
    for kind in (
        *("animal", "book", "color", "drink", "hobby", "movie", "music", "place", "season"),
        *("show", "sport"),
    )
}
"""Relations that allow one tail at a time, each with its percentage of Dialogue NLI's swaps."""

ATTRIBUTES = frozenset(("physical_attribute", "misc_attribute"))
OPPOSITES = {
    ("short", "tall"): 5.0,
    ("blonde", "brunette"): 1.5,
    ("depressed", "happy"): 0.7,
    ("fat", "thin"): 0.2,
    ("large", "small"): 0.2,
    ("active", "quiet"): 0.2,
    ("clean", "dirty"): 0.1,
    ("strong", "weak"): 0.1,
    ("motivated", "unmotivated"): 0.1,
}
"""Attributes that exclude each other, in alphabetical order, with their percentages too."""

_HYPERNYMS = {
    "have_pet": ("pet", "animal"),
    "have_chidren": ("child", "kid"),
    "have_sibling": ("sibling",),
    "have_vehicle": ("car", "vehicle"),
}
type Stance = tuple[str, str, str]


def label_triples(first: Triple | None, second: Triple | None) -> str:
    """Return the NLI label of `first` and `second`. It is neutral if either is None."""
    if first is None or second is None or first.head != second.head:
        return "neutral"
    if first == second:
        return "neutral" if first.tail == BLANK else "entailment"
    if (
        has_opposite_stances(first, second)
        or has_exclusive_tails(first, second)
        or has_different_counts(first, second)
    ):
        return "contradiction"
    return "neutral"


def label_triple_sets(first_triples: Iterable[Triple], second_triples: Iterable[Triple]) -> str:
    """Return the NLI label of two sentences with `first_triples` and `second_triples`.

    A contradiction between any two triples takes precedence over an entailment.
    """
    second_list = list(second_triples)
    labels = {label_triples(first, second) for first in first_triples for second in second_list}
    return next((label for label in ("contradiction", "entailment") if label in labels), "neutral")


def get_affirmed_stances(triple: Triple) -> list[Stance]:
    """Return what the head of `triple` likes or has, with hypernyms: a dog implies a pet."""
    if not triple.entity or triple.count == 0:
        return []
    if triple.relation.startswith(("like_", "favorite")):
        return [(triple.head, "like", triple.entity)]
    if triple.relation in POSSESSIONS:
        entities = (triple.entity, triple.entity.split()[-1], *_HYPERNYMS.get(triple.relation, ()))
        return [(triple.head, "have", entity) for entity in dict.fromkeys(entities)]
    return []


def get_denied_stance(triple: Triple) -> Stance | None:
    """Return the stance that `triple` denies, or None."""
    if triple.relation == "dislike":
        return triple.head, "like", triple.entity
    if triple.relation == "not_have" or (triple.relation in POSSESSIONS and triple.count == 0):
        return triple.head, "have", triple.entity
    return None


def has_opposite_stances(first: Triple, second: Triple) -> bool:
    """Return whether one of `first` and `second` denies a stance that the other affirms."""
    return get_denied_stance(first) in get_affirmed_stances(second) or get_denied_stance(
        second
    ) in get_affirmed_stances(first)


def has_exclusive_tails(first: Triple, second: Triple) -> bool:
    """Return whether the tails of `first` and `second` are mutually exclusive."""
    # "Not a student" rules out no other tail.
    if not first.entity or not second.entity or 0 in (first.count, second.count):
        return False
    if {first.relation, second.relation} <= ATTRIBUTES:
        return tuple(sorted((first.entity, second.entity))) in OPPOSITES
    same_relation = first.relation == second.relation
    return same_relation and first.relation in EXCLUSIVE_RELATIONS and first.entity != second.entity


def has_different_counts(first: Triple, second: Triple) -> bool:
    """Return whether `first` and `second` count the same relation and entity differently."""
    counts = {first.count, second.count}
    same_subject = (first.relation, first.entity) == (second.relation, second.entity)
    return same_subject and len(counts) == 2 and None not in counts
