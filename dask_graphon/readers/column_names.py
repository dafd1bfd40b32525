"""Heuristics on column names: which columns hold ids, and whether they have one id space."""

import re
from collections.abc import Sequence
from itertools import permutations

type ColumnPair = tuple[int, int]  # The indices of the source column and the target column.

_MAX_COMPARED_NAMES = 50  # The search for a matching pair takes quadratic time.

# Source and target names that identify a header by themselves.
_STANDARD_PAIRS = [
    ("src", "dst"), ("source", "target"), ("source", "destination"), ("source", "dest"),
    ("src", "dest"), ("src", "tgt"), ("src", "target"), ("from", "to"), ("head", "tail"),
    ("1", "2"), ("a", "b"), ("u", "v"), ("user", "item"), ("start", "end"),
]  # fmt: skip
# Words that distinguish a source column from a target column whose name is otherwise the same.
_ENDPOINT_WORD_PAIRS = [
    *(pair for pair in _STANDARD_PAIRS if pair != ("user", "item")),
    ("subject", "object"), ("sender", "receiver"), ("sender", "recipient"),
    ("origin", "destination"), ("origin", "dest"), ("follower", "followee"), ("citing", "cited"),
    ("caller", "callee"), ("parent", "child"),
]  # fmt: skip
_ID_WORDS = {"id", "ids", "idx", "index", "key", "no", "num", "number", "code", "uuid"}
_NEUTRAL_WORDS = _ID_WORDS | {"node", "vertex", "name", "token", "n"}

# Columns of two different entity types have separate id spaces.
_ENTITY_TYPES = {
    "person": "user uid userid customer client member visitor buyer seller shopper reviewer account"
    " person author actor student patient player listener reader viewer subscriber employee"
    " consumer developer voter",
    "item": "item iid itemid product movie movieid film book song track artist album article sku"
    " asin isbn business merchant venue poi place location game video anime recipe ad post course"
    " app news restaurant hotel joke paper document page repo repository job listing content",
    "group": "tag genre category topic keyword group club community team playlist subreddit",
    "basket": "session order basket cart invoice",
    "gene": "gene protein",
    "compound": "drug compound chemical",
    "disease": "disease phenotype",
}
_ENTITY_TYPE_BY_WORD = {
    word: entity_type for entity_type, words in _ENTITY_TYPES.items() for word in words.split()
}
# A role names a node by its relation to the other endpoint, so it implies no second id space.
_ROLE_WORD_PATTERN = re.compile(
    r".|\d+|\w{3,}(er|or|ee|ed|ing)|friend|contact|peer|other|neighbour|mate|spouse|boss|sibling"
    r"|father|mother|relative|colleague|coauthor|connection|counterparty|opponent|alter|ego|match"
    r"|follows?|trusts?|reply|reference|ref|citation|link|similar|also|duplicate|dependency"
    r"|next|prev|previous|left|right|first|second|in|out|old|new|one|two|home|away"
    + "".join(f"|{first}|{second}" for first, second in _ENDPOINT_WORD_PAIRS)
)
_VALUE_WORDS = {
    "w", "weight", "weights", "value", "rating", "score", "count", "amount", "price", "quantity",
    "time", "timestamp", "ts", "date", "dat", "datetime", "year", "month", "day", "at",
    "relation", "relationship", "rel", "predicate", "interaction", "type", "label", "sign",
}  # fmt: skip
_RECORD_WORDS = {
    "edge", "row", "record", "event", "transaction", "txn", "order", "invoice", "review",
    "interaction", "relationship", "rating", "purchase", "trip", "message", "session",
}  # fmt: skip
_ROW_NUMBER_NAMES = {"", "unnamed: 0", "index"}  # pandas writes these names.
_NEO4J_ID_SPACE_PATTERN = re.compile(r":(?:START|END)_ID\((?P<id_space>.+)\)", re.IGNORECASE)
_NODE_LIST_NAME_PATTERN = re.compile(
    r"(node|vertex|user|item|src|source|dst|target|candidate)?[ _]?(id|name)?s?", re.IGNORECASE
)


def _split_words(name: object) -> list[str]:
    """Return a name's lowercase words, without a type suffix such as `:token` or `(Person)`."""
    text = re.sub(r"\(.*\)$|:(token|float|int|long|string)(_seq)?$", "", str(name).strip())
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", text)
    return [word.lower() for word in words]


def find_standard_pair(names: Sequence[object]) -> ColumnPair | None:
    """Return the indices of a pair such as src and dst, FromNodeId and ToNodeId, or id1 and id2."""
    joined_names = ["".join(_split_words(name)) for name in names]
    stems = [re.sub(r"node|vertex|n?id", "", name) for name in joined_names]
    for source_stem, target_stem in _STANDARD_PAIRS:
        if source_stem not in stems or target_stem not in stems:
            continue
        pair = (stems.index(source_stem), stems.index(target_stem))
        # A bare 1 or a is a value; node1 and id_a are names.
        is_bare = any(joined_names[index] == stems[index] for index in pair)
        if source_stem not in ("1", "a") or not is_bare:
            return pair
    return None


def find_matching_pair(names: Sequence[object]) -> ColumnPair | None:
    """Return the indices of the first names that differ only as `Gene A` and `Gene B` do."""
    words = [_split_words(name) for name in names[:_MAX_COMPARED_NAMES]]
    for source_index, target_index in permutations(range(len(words)), 2):
        source_words = words[source_index]
        target_words = words[target_index]
        if len(source_words) != len(target_words) or _VALUE_WORDS.intersection(source_words):
            continue
        word_pairs = zip(source_words, target_words, strict=True)
        differences = [pair for pair in word_pairs if pair[0] != pair[1]]
        is_bare_value = len(source_words) == 1 and len(source_words[0]) == 1
        if len(differences) == 1 and differences[0] in _ENDPOINT_WORD_PAIRS and not is_bare_value:
            return source_index, target_index
    return None


def find_person_item_pair(names: Sequence[object]) -> ColumnPair | None:
    """Return the indices of the only person column and the only item column, if there are such."""
    columns_by_type: dict[str | None, list[int]] = {"person": [], "item": []}
    for index, name in enumerate(names):
        nouns = _get_nouns(name)
        if len(nouns) == 1:
            columns_by_type.setdefault(_ENTITY_TYPE_BY_WORD.get(nouns[0]), []).append(index)
    match columns_by_type["person"], columns_by_type["item"]:
        case [person_index], [item_index]:
            return person_index, item_index
    return None


def is_node_list_name(name: object) -> bool:
    """Return whether a name is that of a node list's column, such as `id` or `user_name`."""
    text = str(name)
    return len(text) > 1 and _NODE_LIST_NAME_PATTERN.fullmatch(text) is not None


def is_row_number_name(name: object) -> bool:
    return str(name).strip().lower() in _ROW_NUMBER_NAMES


def is_value_name(name: object) -> bool:
    """Return whether a name is that of a weight, a time or a relation, such as `created_at`."""
    words = _split_words(name)
    return bool(words) and words[-1] in _VALUE_WORDS


def is_record_id_name(name: object) -> bool:
    """Return whether a name is that of a row's own id, such as `id` or `order_id`."""
    words = _split_words(name)
    return bool(words) and set(words) <= _RECORD_WORDS | _ID_WORDS


def is_entity_name(name: object) -> bool:
    """Return whether a name is that of a node id, such as `product` or `seller_id`."""
    return not is_value_name(name) and (_has_id_word(name) or _get_entity_type(name) is not None)


def declares_two_id_spaces(source_name: object, target_name: object) -> bool:
    """Return whether two id columns name different types of entity, as user_id and item_id do."""
    source_match = _NEO4J_ID_SPACE_PATTERN.search(str(source_name))
    target_match = _NEO4J_ID_SPACE_PATTERN.search(str(target_name))
    if source_match and target_match:
        return source_match["id_space"] != target_match["id_space"]
    source_type = _get_entity_type(source_name)
    target_type = _get_entity_type(target_name)
    if source_type and target_type:
        return source_type != target_type
    if not (source_type or target_type):
        return False
    # One noun is unknown. It is an entity of another type if it has ids and is not a role.
    other_name = target_name if source_type else source_name
    nouns = _get_nouns(other_name)
    is_role = any(map(_ROLE_WORD_PATTERN.fullmatch, nouns))
    return _has_id_word(other_name) and bool(nouns) and not is_role


def _has_id_word(name: object) -> bool:
    return not _ID_WORDS.isdisjoint(_split_words(name))


def _get_nouns(name: object) -> list[str]:
    return [word for word in _split_words(name) if word not in _NEUTRAL_WORDS]


def _get_entity_type(name: object) -> str | None:
    """Return the type of the last known noun, which is the head of a compound like `order_item`."""
    for noun in reversed(_get_nouns(name)):
        for form in (noun, noun.removesuffix("s"), noun.removesuffix("id")):
            if form in _ENTITY_TYPE_BY_WORD:
                return _ENTITY_TYPE_BY_WORD[form]
    return None
