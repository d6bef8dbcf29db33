"""English word classes, tokenisation and verb agreement, for changing grammatical person."""

import re


def build_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


DETERMINERS = build_word_set(
    "a an the my your his her its our their no some any many several both one two three four "
    "five six seven eight nine ten"
)
PREPOSITIONS = build_word_set(
    "about above across after against along among around as at away back before behind below "
    "beside between by despite down during for from in inside into like near of off on onto out "
    "outside over since than through to toward towards under until up upon with within without"
)
COORDINATORS = build_word_set("and but or yet so then")
SUBORDINATORS = build_word_set(
    "after although as because before how if once since that though unless until what whatever "
    "when whenever where whereas wherever whether which while who whom whose why"
)
AUXILIARIES = build_word_set(
    "am is are was were has have had does do did can cannot could will would shall should may "
    "might must isn't aren't wasn't weren't hasn't haven't hadn't doesn't don't didn't can't "
    "couldn't won't wouldn't shouldn't"
)
PRONOUNS = build_word_set(
    "i me you he him she it we us they them this these those there here each every all most "
    "none everyone everybody everything someone somebody something nobody nothing anyone "
    "anything mine yours hers ours theirs"
)
_ADVERBS = build_word_set(
    "never always often sometimes seldom still also just once now even already almost ever not "
    "first too very quite rather longer much again today everywhere alike well"
)
_FOCUS_ADVERBS = build_word_set(
    "especially particularly mostly mainly preferably only not even just"
)
FUNCTION_WORDS = (
    DETERMINERS | PREPOSITIONS | COORDINATORS | SUBORDINATORS | AUXILIARIES | PRONOUNS | _ADVERBS
)
# Spelling does not distinguish "and lives in Oslo" from "and biscuits in bed". These common verbs
# resolve the ambiguity where the next word does not.
PERSONAL_VERBS = build_word_set(
    "love like hate dislike enjoy prefer adore fear want need wish hope believe think know "
    "understand remember feel care worry live work study teach own keep speak talk listen read "
    "write sing eat drink cook bake play collect drive ride run swim walk travel go come grow "
    "make spend sleep wake wear watch get take try volunteer smoke paint dance laugh"
)
_IRREGULAR = {
    "is": "am",
    "are": "am",
    "isn't": "am not",
    "aren't": "am not",
    "were": "was",
    "weren't": "wasn't",
    "has": "have",
    "hasn't": "haven't",
    "does": "do",
    "doesn't": "don't",
}
QUOTATION = re.compile(r""""[^"]*"|(?<!\w)'(?=\w)(?:[^']|'(?=\w)){1,200}'(?!\w)""")
_TOKEN = re.compile(rf"{QUOTATION.pattern}|\w+(?:[-']\w+)*|\S")
_DROPS_ES = re.compile(r"(?:ss|sh|(?<!\ba)ch|x|zz|tz|[^h]o|cho|focus)es$")
_PARTICIPLE = re.compile(r"\w+(?:ed|en|wn|ne|ght)|won|met|lost|left|made|read|run|kept|spent")


class Sentence:
    """Tokens that are read in lower case and replaced by index. A quotation is one token."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._spans = [match.span() for match in _TOKEN.finditer(text)]
        self._tokens = [text[start:end] for start, end in self._spans]
        self._changes: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._tokens)

    def __getitem__(self, index: int) -> str:
        return self.get_original_token(index).lower()

    def __setitem__(self, index: int, text: str) -> None:
        self._changes[index] = text

    def get_original_token(self, index: int) -> str:
        """Return the token at `index` in its original case, or "" if `index` is out of range."""
        return self._tokens[index] if 0 <= index < len(self) else ""

    def skip_adverbs(self, index: int) -> int:
        for _ in range(3):
            if self[index] == "no" and self[index + 1] == "longer":
                index += 1
            index += is_adverb(self[index])
        return index

    def render(self) -> str:
        pieces, position = [], 0
        for index, text in sorted(self._changes.items()):
            start, end = self._spans[index]
            gap = self.text[position:start]
            pieces += [gap, text] if text else [gap.rstrip()]
            position = end
        result = "".join([*pieces, self.text[position:]]).strip()
        return result[:1].upper() + result[1:] if 0 in self._changes else result


def is_adverb(word: str) -> bool:
    return word in _ADVERBS or (word.endswith("ly") and len(word) > 3 and word != "family")


def is_content_word(word: str) -> bool:
    return word[:1].isalnum() and word not in FUNCTION_WORDS


def is_imperative(text: str) -> bool:
    """Return whether the main clause of `text` opens with a verb, as in "Never say so"."""
    sentence = Sentence(text)
    start = 0
    if sentence[0] in SUBORDINATORS:  # "If asked, say so."
        start = next((index + 1 for index in range(len(sentence)) if sentence[index] == ","), 0)
    if sentence[start] in ("always", "never", "please", "do", "don't", "be"):
        return True
    start = sentence.skip_adverbs(start)
    verb, after = sentence[start], sentence[start + 1]
    if not is_content_word(verb) or has_s_ending(verb) or verb.endswith(("ing", "ed", "'s")):
        return False
    if after in COORDINATORS or not (after in FUNCTION_WORDS or is_adverb(after)):
        return False
    for index in range(start + 1, len(sentence)):  # a later finite verb makes `verb` a subject
        if sentence[index] in SUBORDINATORS or sentence[index] in ("i", "you", ".", ","):
            break
        if sentence[index] in AUXILIARIES or is_personal_verb(sentence[index]):
            return False
    return True


def has_s_ending(word: str) -> bool:
    """Return whether `word` is spelled like a plural noun or a third-person singular verb."""
    return len(word) > 2 and word[-1] == "s" and word[-2] not in "su'" and is_content_word(word)


def conjugate_first_person(verb: str) -> str:
    if verb in _IRREGULAR or not has_s_ending(verb):
        return _IRREGULAR.get(verb, verb)
    if verb.endswith("ies") and len(verb) > 4:
        return verb[:-3] + "y"
    return verb[:-2] if _DROPS_ES.search(verb) and verb != "canoes" else verb[:-1]


def is_personal_verb(word: str) -> bool:
    return has_s_ending(word) and conjugate_first_person(word) in PERSONAL_VERBS


def is_has_contraction(sentence: Sentence, index: int) -> bool:
    """Return whether the 's of the word at `index` stands for "has"."""
    verb = sentence.skip_adverbs(index + 1)
    if sentence[verb] in ("been", "got", "gotten", "had"):
        return True
    ahead = {sentence[verb + step] for step in range(2, 6)}
    return bool(_PARTICIPLE.fullmatch(sentence[verb])) and (
        sentence[index + 1] in ("never", "always", "already", "just")
        or sentence[verb + 1] in DETERMINERS
        or not ahead.isdisjoint(("for", "since"))
    )


def apply_verb_agreement(sentence: Sentence, start: int, third_person: bool) -> None:
    """Make the verb at `start`, and those that share its subject, agree with "I"."""
    if sentence[start] == ",":  # "Mira, a nurse, lives here."
        start = next((i + 1 for i in range(start + 1, start + 12) if sentence[i] == ","), start)
    verbs = [sentence.skip_adverbs(start)]
    for index in range(verbs[0], len(sentence)):
        word = sentence[index]
        if word.partition("'")[0] in ("i", "you", "he", "she", "it", "we", "they"):
            if word not in ("it", "you") or sentence[index - 1] in COORDINATORS:
                break
        elif word in ("who", "which") or (word == "that" and has_s_ending(sentence[index + 1])):
            break
        elif word in COORDINATORS or word == ",":
            verb = sentence.skip_adverbs(index + 1)
            # In "talks and acts like", the conjunction directly follows a verb.
            joins_verbs = index - 1 == verbs[-1] and has_s_ending(sentence[verb])
            if joins_verbs or _is_coordinated_verb(sentence, verb):
                verbs.append(verb)
            elif _starts_clause(sentence, verb):
                break
    for verb in verbs:
        if sentence.get_original_token(verb).islower() and (
            third_person or sentence[verb] in _IRREGULAR
        ):
            sentence[verb] = conjugate_first_person(sentence[verb])


def _starts_clause(sentence: Sentence, index: int) -> bool:
    """Return whether a new subject starts at `index`, as in "and her dog is" or "and Tom is"."""
    if sentence[index] not in DETERMINERS and not sentence.get_original_token(index).istitle():
        return False
    for ahead in range(index + 1, index + 4):
        if sentence[ahead] in AUXILIARIES or is_personal_verb(sentence[ahead]):
            return True
        if not is_content_word(sentence[ahead]):
            break
    return False


def _is_coordinated_verb(sentence: Sentence, index: int) -> bool:
    word, before, after = sentence[index], sentence[index - 1], sentence[index + 1]
    if word in _IRREGULAR:
        return True
    if not has_s_ending(word) or after in AUXILIARIES or after == "of":
        return False
    if before in _FOCUS_ADVERBS and not is_personal_verb(word):  # "pets, especially cats"
        return False
    if is_adverb(before) or after in DETERMINERS or after in ("it", "them", "him"):
        return True
    if is_personal_verb(word):  # but "books and plays." ends in a noun
        return after[:1].isalnum() or not has_s_ending(sentence[index - 2])
    # Bare objects follow verbs ("and breeds goats"); modifiers follow nouns ("and dogs named").
    return is_content_word(after) and not after.endswith(("ed", "ing", "ly"))
