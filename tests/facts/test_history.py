import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rillrec.events import Scale
from rillrec.facts.history import Meaning, compact, resolve
from rillrec.facts.records import ACTION, RATING, RECORD, RETRACT, TAG, UNTAG, text_hash
from rillrec.facts.rows import Rows
from rillrec.settings import ACTIONS

HASHES = np.array([5, 3, 9, 1], np.uint64)
STARS = Scale(1, 5)


def record(time, item, kind, value=0, label=0):
    return time, item, value, label, 0, kind


def action(time, name, count=1):
    return record(time, 0, ACTION, count, text_hash(name)[0])


times, items = st.integers(0, 6), st.integers(0, 3)
logs = st.lists(
    st.builds(record, times, items, st.just(RATING), st.integers(1, 5))
    | st.builds(
        record, times, items, st.just(ACTION), st.integers(1, 2), st.sampled_from([text_hash(n)[0] for n in ACTIONS])
    )
    | st.builds(record, times, items, st.sampled_from([TAG, UNTAG]), st.just(0), st.integers(0, 1))
    | st.builds(record, times, items, st.just(RETRACT)),
    max_size=30,
)


def entries(records, before=None, scale=STARS):
    log = Rows.of_lengths([len(records)], np.array(records, RECORD))
    return resolve(log, np.array([7], np.uint64), HASHES, Meaning.of(scale, ACTIONS), before).data


@given(logs, st.randoms())
def test_order_and_repeats_do_not_matter(log, random):
    repeated = log + log[::2]
    random.shuffle(repeated)
    assert entries(repeated).tobytes() == entries(log).tobytes()


@given(logs)
def test_ratings_are_the_newest_since_the_last_retraction(log):
    expected = {}
    for _, kind, value, item in sorted((time, kind, value, item) for time, item, value, _, _, kind in log):
        if kind == RATING:
            expected[item] = value
        elif kind == RETRACT:
            expected.pop(item, None)
    assert {item: value for item, value in entries(log)[["id", "rating"]].tolist() if value == value} == expected


@given(logs, logs)
def test_compaction_changes_nothing_for_what_comes_later(first, later):
    compacted = compact(np.array(first, RECORD)).tolist()
    assert compact(np.array(compacted + later, RECORD)).tolist() == compact(np.array(first + later, RECORD)).tolist()
    kept = ["time", "id", "acted", "actions", "liked", "taste"]
    assert entries(compacted + later)[kept].tolist() == entries(first + later)[kept].tolist()
    np.testing.assert_array_equal(entries(compacted + later)["rating"], entries(first + later)["rating"])


@given(logs)
def test_a_log_can_be_continued_from_its_entries(log):
    older, newer = [r for r in log if r[0] < 3], [r for r in log if r[0] >= 3]
    assert entries(newer, before=entries(older)).tobytes() == entries(log).tobytes()


def test_quarters_of_the_scale_are_inclusive():
    assert [entries([record(1, 0, RATING, value)])["liked"][0] for value in (1, 2, 3, 4, 5)] == [-1, -1, 0, 1, 1]
    assert [entries([record(1, 0, RATING, value)], scale=Scale(0, 1))["liked"][0] for value in (0, 1)] == [-1, 1]


def test_a_view_does_not_undo_a_dislike_and_a_like_does():
    disliked = [action(1, "like"), action(2, "dislike"), action(3, "view")]
    assert entries(disliked)["liked"][0] == -1
    assert entries([*disliked, action(4, "like")])["liked"][0] == 1


def test_counts_are_damped():
    assert entries([action(1, "purchase", 1023)])["acted"][0] == 10
