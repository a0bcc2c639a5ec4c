"""Who is who: merges and forgets, resolved in time order whatever order they came in."""

import numpy as np

from rillrec.facts.records import LINK, NOBODY
from rillrec.facts.rows import Array, Ids, Rows, as_ids, kernel

NEVER = np.iinfo(np.int64).min


class Identities:
    """Records stay under the id that they were sent with. This says whose they are, and which are erased."""

    def __init__(self, links: Array | None = None, hashes: Array | None = None) -> None:
        links = np.zeros(0, LINK) if links is None else links
        size = int(max(links["user"].max(initial=-1), links["into"].max(initial=-1))) + 1
        self._root, self._floor = np.arange(size, dtype=np.int32), np.full(size, NEVER)
        self.links = links
        if hashes is not None and size:
            self.links = _in_time_order(links, hashes)
            _apply(self.links, self._root, self._floor, np.arange(size, dtype=np.int32))
            self._members = Rows.grouped(self._root, np.arange(size, dtype=np.int32), size)

    def roots(self, users: Ids) -> Ids:
        """The user that each id now belongs to."""
        return self._lookup(self._root, users, users)

    def root(self, user: int) -> int:
        return int(self._root[user]) if user < len(self._root) else user

    def floors(self, users: Ids) -> Array:
        """The time up to which each id's events are erased."""
        return self._lookup(self._floor, users, np.full(len(users), NEVER))

    def members(self, users: Ids) -> Rows:
        """The ids that belong to each user: none for an id that was merged away."""
        linked = users < len(self._root)
        if not linked.any():
            return Rows.of_lengths(np.ones(len(users), np.int64), users)
        members = self._members.take(users[linked])
        owners = np.concatenate([np.flatnonzero(~linked), np.flatnonzero(linked)[members.owners()]])
        return Rows.grouped(owners, np.concatenate([users[~linked], members.data]), len(users))

    def differing(self, other: "Identities") -> Ids:
        """The ids whose owner or floor differs between the two, and their owners in both."""
        users = np.arange(max(len(self._root), len(other._root)), dtype=np.int32)
        ours, theirs = self.roots(users), other.roots(users)
        changed = (ours != theirs) | (self.floors(users) != other.floors(users))
        return np.unique(np.concatenate([users[changed], ours[changed], theirs[changed]]))

    def standing_merges(self) -> Array:
        """The merges that no forget has erased."""
        merges = self.links[self.links["into"] != NOBODY]
        floors = np.maximum(self.floors(as_ids(merges["user"])), self.floors(as_ids(merges["into"])))
        return merges[merges["time"] > floors]

    @staticmethod
    def _lookup(table: Array, users: Ids, otherwise: Array) -> Array:
        if not len(table):
            return otherwise
        return np.where(users < len(table), table.take(users, mode="clip"), otherwise)


def _in_time_order(links: Array, hashes: Array) -> Array:
    links = links.take(np.argsort(links["time"], kind="stable"))
    same = links["time"][1:] == links["time"][:-1]
    tied = np.append(same, False) | np.append(False, same)
    ties = links[tied]
    links[tied] = ties[np.lexsort([hashes[ties["into"]], hashes[ties["user"]], ties["into"] == NOBODY, ties["time"]])]
    return links


@kernel
def _find(parent: Ids, user: int) -> int:
    while parent[user] != user:
        parent[user] = parent[parent[user]]
        user = parent[user]
    return user


@kernel
def _apply(links: Array, parent: Ids, floor: Array, ring: Ids) -> None:
    """An id's first merge wins, one that closes a cycle is ignored, and a forget erases and dissolves the group."""
    for link in links:
        user, into = link["user"], link["into"]
        if into == NOBODY:
            member = user
            while True:
                following = ring[member]
                parent[member], ring[member], floor[member] = member, member, link["time"]
                member = following
                if member == user:
                    break
        elif parent[user] == user and _find(parent, into) != user:
            parent[user] = into
            ring[user], ring[into] = ring[into], ring[user]
    for user in range(len(parent)):
        parent[user] = _find(parent, user)
