from rillrec.events import Forget, Item, Tag
from rillrec.models.keywords import item_keywords, user_keywords
from tests.support.catalogue import films, ratings, source_of


def of_user(source, user):
    return user_keywords(source, source.user_number(user))


def test_an_item_has_the_distinct_nouns_of_its_title_genres_and_tags():
    film = Item(item="a", title="Love, Simon (2018)", genres=["Comedy", "Drama"], description="A secret")
    source = source_of([film, Tag(user="ann", item="a", tag="the funny ox Comedy")])
    assert item_keywords(source, 0) == ["comedy", "love", "simon", "drama"]


def test_in_another_language_every_word_counts():
    source = source_of([Item(item="a", title="Os Cães não deixam de Amar")], language="portuguese")
    assert item_keywords(source, 0) == ["cães", "deixam", "amar"]


def test_a_user_has_the_commonest_keywords_of_liked_items():
    source = source_of([*films(), *ratings("ann", venus=5, moon=4, bread=3, cake=1)])
    assert of_user(source, "ann") == ["rocket", "moon", "venus"]


def test_a_user_has_fifteen_at_most():
    nouns = [f"zo{letter}zo" for letter in "abcdefghijklmnopqrst"]
    source = source_of([Item(item="a", genres=nouns), Item(item="b", title=nouns[-1]), *ratings("ann", a=5, b=5)])
    assert of_user(source, "ann") == [nouns[-1], *nouns[:14]]


def test_a_tag_changes_the_item_its_author_and_its_admirers_until_it_is_erased():
    events = [*films(), *ratings("bo", moon=5), Tag(user="ann", item="moon", tag="Astronaut", time=1.0)]
    source = source_of(events)
    assert item_keywords(source, 0) == ["rocket", "moon", "astronaut"]
    assert (of_user(source, "ann"), of_user(source, "bo")) == (["astronaut"], ["astronaut", "moon", "rocket"])
    source = source_of([*events, Forget(user="ann", time=2.0)])
    assert item_keywords(source, 0) == ["rocket", "moon"]
    assert (of_user(source, "ann"), of_user(source, "bo")) == ([], ["moon", "rocket"])


def test_a_tag_on_a_disliked_item_is_no_interest():
    source = source_of([*films(), *ratings("ann", moon=1), Tag(user="ann", item="moon", tag="rubbish")])
    assert of_user(source, "ann") == []
