"""An item's keywords are the nouns of its title, genres and tags. A user's are the commonest among their likes."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from heapq import nsmallest
from itertools import chain

from rillrec.facts.notes import Listing, UserTag
from rillrec.facts.rows import Array, Ids
from rillrec.models.source import Source, Table
from rillrec.models.tables import HISTORY, ITEM_TAGS, LISTINGS, USER_TAGS
from rillrec.models.text import words

LEAST_LETTERS = 3
MOST_OF_AN_ITEM = 64
MOST_OF_A_USER = 15
_NONE: list[str] = []  # shared, because a list for each of many ids would keep the garbage collector busy


def item_keywords(source: Source, item: int) -> list[str]:
    return source.own(ITEM_KEYWORDS, item)


def user_keywords(source: Source, user: int) -> list[str]:
    """The most frequent first."""
    return source.own(USER_KEYWORDS, user)


def keywords_by_item(source: Source, history: Array, tags: Sequence[UserTag]) -> dict[int, list[str]]:
    """All the keywords of each liked item, and of any other that is not disliked, those that the user gave it."""
    keywords = source.objects(ITEM_KEYWORDS)
    found = {item: keywords[item] for item in history["id"][history["liked"] > 0].tolist()}
    if tags:
        decided = set(history["id"][history["liked"] != 0].tolist())
        for item, tag, _ in tags[-source.caps.history :]:
            if item not in decided:
                given = [word for word in words([tag], source.settings.language) if word in keywords[item]]
                found[item] = list(dict.fromkeys(found.get(item, []) + given))
    return found


def commonest(by_item: dict[int, list[str]]) -> list[str]:
    counts = Counter(chain.from_iterable(by_item.values()))
    return [word for _, word in nsmallest(MOST_OF_A_USER, [(-count, word) for word, count in counts.items()])]


@lru_cache(1 << 16)
def _is_keyword(word: str, language: str) -> bool:
    """The tagger knows only English, so in another language every word counts."""
    if sum(map(str.isalpha, word)) < LEAST_LETTERS:
        return False
    if language != "english":
        return True
    from textblob.en import parser  # takes a second

    return parser.find_tags([word])[0][1].startswith("NN")


def _nouns(listing: Listing, tags: list[str], language: str) -> list[str]:
    found = words([listing.title or "", *listing.genres, *tags], language)
    counts = Counter([word for word in found if _is_keyword(word, language)])
    return [word for word, _ in counts.most_common(MOST_OF_AN_ITEM)]


def _of_items(source: Source, items: Ids) -> list[list[str]]:
    return [
        _nouns(listing, tags, source.settings.language) if listing.declared or tags else _NONE
        for listing, tags in zip(source.objects(LISTINGS, items), source.objects(ITEM_TAGS, items), strict=True)
    ]


def _any_keywords(source: Source) -> bool:
    return any(source.objects(ITEM_KEYWORDS))


def _of_users(source: Source, users: Ids) -> list[list[str]]:
    if not source.derived(_any_keywords, [ITEM_KEYWORDS], exact=True):
        return [_NONE] * len(users)
    histories = source.rows(HISTORY, users)
    return [
        commonest(keywords_by_item(source, histories.row(user)[-source.caps.history :], tags))
        for user, tags in zip(users.tolist(), source.objects(USER_TAGS, users), strict=True)
    ]


ITEM_KEYWORDS = Table("item-keywords", "item", _of_items, reads=(ITEM_TAGS,), from_notes=True)
USER_KEYWORDS = Table("user-keywords", "user", _of_users, reads=(ITEM_KEYWORDS,))
