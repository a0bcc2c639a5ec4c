"""The two tasks that change logs other than by appending: erasure and compaction."""

import msgspec
import numpy as np

from rillrec.facts.history import compact
from rillrec.facts.notes import compact_notes, read_notes, write_notes
from rillrec.facts.records import RECORD, Key, known_times
from rillrec.facts.rows import Ids, as_ids
from rillrec.models.tables import HISTORY, RATERS
from rillrec.store.messages import distinct
from rillrec.store.rounds import Claim
from rillrec.store.source import RedisSource
from rillrec.streams.lists import LISTS

LOGS_PER_WRITE = 500
WORTH_COMPACTING = 0.8  # of its size, at most, is left


def erase(source: RedisSource, claim: Claim, users: Ids) -> None:
    """Removes what forgets cover. A user's own log goes last, since after a crash it says which items to visit."""
    keys, identities = source.store.keys, source.identities
    logs, notes = source.logs(keys.records("user"), users), source.notes("user", users)
    floors = identities.floors(users)
    records = [np.frombuffer(log, RECORD) for log in logs]
    covered = [known_times(own) <= floor for own, floor in zip(records, floors, strict=True)]
    _erase_from_items(source, claim, distinct(*(own["id"][gone] for own, gone in zip(records, covered, strict=True))))

    merges = identities.standing_merges()
    linked = np.isin(users, merges["user"]) | np.isin(users, merges["into"])
    touched, gone = [], {}
    for at, (user, name) in enumerate(zip(users.tolist(), source.user_names(users), strict=True)):
        kept_records = records[at][~covered[at]].tobytes()
        kept_notes = write_notes(note for note in read_notes(notes[at]) if note.known > floors[at])
        if (kept_records, kept_notes) != (logs[at], notes[at]):
            claim.swap_prefix(f"{keys.records('user')}{user}", logs[at], kept_records)
            claim.swap_prefix(f"{keys.notes('user')}{user}", notes[at], kept_notes)
            touched.append(user)
        if name is not None and not (kept_records or kept_notes or linked[at]):
            claim.drop_name(user, len(source.links))
            gone[user] = name
    claim.put_rows(LISTS, dict.fromkeys(gone, b""))
    claim.queue([(name, None) for name in gone.values()])
    claim.announce_rewritten("user", as_ids(touched))
    if touched or gone:
        _erase_dead_letters(source, list(gone.values()))
        counters = source.store.counters()
        claim.set(erased=counters.planned, queued_by_erasure=counters.queued + bool(gone))


def compact_logs(source: RedisSource, claim: Claim, key: Key, ids: Ids) -> None:
    """Gives back the room of repeats and overridden events. What stands does not change."""
    keys, entries = source.store.keys, source.rows(HISTORY if key == "user" else RATERS, ids).take(ids)
    standing = np.bincount(entries.owners(), entries.data["actions"] + ~np.isnan(entries.data["rating"]), len(ids))
    shrunk = []
    logs = zip(ids.tolist(), standing, source.logs(keys.records(key), ids), source.notes(key, ids), strict=True)
    for number, count, records, notes in logs:
        if count * RECORD.itemsize < WORTH_COMPACTING * len(records):
            kept = compact(np.frombuffer(records, RECORD)).tobytes()
            if len(kept) < len(records):
                claim.swap_prefix(f"{keys.records(key)}{number}", records, kept)
                shrunk.append(number)
        if notes.count(b"\n") > 1 and len(kept := write_notes(compact_notes(read_notes(notes)))) < len(notes):
            claim.swap_prefix(f"{keys.notes(key)}{number}", notes, kept)
    claim.announce_rewritten(key, as_ids(shrunk))


def _erase_from_items(source: RedisSource, claim: Claim, items: Ids) -> None:
    prefix = source.store.keys.records("item")
    for first in range(0, len(items), LOGS_PER_WRITE):
        chunk = items[first : first + LOGS_PER_WRITE]
        for item, log in zip(chunk.tolist(), source.logs(prefix, chunk), strict=True):
            records = np.frombuffer(log, RECORD)
            kept = records.compress(known_times(records) > source.identities.floors(records["id"]))
            claim.swap_prefix(f"{prefix}{item}", log, kept.tobytes())
        claim.announce_rewritten("item", chunk)
        claim.flush()


def _erase_dead_letters(source: RedisSource, names: list[str]) -> None:
    redis, key = source.store.redis, source.store.keys.dead_letters
    mentions = [b'"user":' + msgspec.json.encode(name) for name in names]
    for letter in redis.lrange(key, 0, -1):
        if any(mention in letter for mention in mentions):
            redis.lrem(key, 0, letter)
