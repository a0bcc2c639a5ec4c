"""The commands that ask what the HTTP API answers."""

import csv
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rillrec.cli.output import Json, plain, print_json, print_table, progress
from rillrec.errors import RillrecError

if TYPE_CHECKING:
    from rillrec.models.source import Source
    from rillrec.recommend.lists import Listed
    from rillrec.recommend.requests import ListRequest

Count = Annotated[int, typer.Option("-n", "--n", help="How many to list.")]
Offset = Annotated[int, typer.Option(help="How many to skip.")]
Genre = Annotated[list[str] | None, typer.Option(help="Only items of any of these genres.")]
Where = Annotated[list[str] | None, typer.Option(help="A condition on an attribute: brand=Acme, 'price<20'.")]
Exclude = Annotated[list[str] | None, typer.Option(help="An item to leave out.")]
Among = Annotated[list[str] | None, typer.Option(help="Rank only these items.")]
Cap = Annotated[list[str] | None, typer.Option(help="At most so many items of each value: genre:2, brand:1.")]


def recommend(
    user: Annotated[str | None, typer.Argument()] = None,
    n: Count = 10,
    model: Annotated[str, typer.Option(help="See docs/models.md.")] = "auto",
    offset: Offset = 0,
    at: Annotated[str | None, typer.Option(help="The time that the list is for.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say why each item is listed.")] = False,
    seen: Annotated[str | None, typer.Option(help="List the user's own items: false, true or only.")] = None,
    recent: Annotated[list[str] | None, typer.Option(help="A visitor's last items, oldest first.")] = None,
    genre: Genre = None,
    where: Where = None,
    exclude: Exclude = None,
    among: Among = None,
    cap: Cap = None,
    everyone: Annotated[bool, typer.Option("--all", help="Write every user's list as CSV.")] = False,
    json: Json = False,
) -> None:
    """List items for a user."""
    given = dict(locals())
    from rillrec.cli.connect import connected
    from rillrec.models.needs import prepare
    from rillrec.recommend import lists
    from rillrec.recommend.requests import ListRequest, read_request

    if everyone == bool(user or recent):
        raise RillrecError("name a USER or --recent items, or else give --all")
    if everyone and explain:
        raise RillrecError("--explain is for one user, not --all")
    request = read_request(ListRequest, given)
    with connected() as service:
        service.finish_leftovers()
        prepare([model], service.settings)
        if everyone:
            return _write_all(service.source, request, json)
        answer = lists.recommend(service.source, request)
    return print_json(answer) if json else print_items(answer.items, offset)


def similar(
    item: Annotated[list[str], typer.Argument()],
    n: Count = 10,
    measure: Annotated[str, typer.Option("--measure", "--model", help="See docs/models.md.")] = "auto",
    offset: Offset = 0,
    genre: Genre = None,
    where: Where = None,
    exclude: Exclude = None,
    among: Among = None,
    cap: Cap = None,
    json: Json = False,
) -> None:
    """List items like the given ones."""
    given = dict(locals())
    from rillrec.cli.connect import connected
    from rillrec.recommend.requests import SimilarItemsRequest, read_request
    from rillrec.recommend.similar import similar_items

    request = read_request(SimilarItemsRequest, given)
    with connected() as service:
        service.finish_leftovers()
        answer = similar_items(service.source, request)
    return print_json(answer) if json else print_items(answer.items, offset)


def profile(
    user: str,
    n: Annotated[int | None, typer.Option("-n", "--n", help="How much history: 20 items, or 1,000 as JSON.")] = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """Show what is known of a user."""
    from rillrec.cli.connect import connected
    from rillrec.recommend import profile as profiles
    from rillrec.recommend.requests import ProfileRequest, read_request

    request = read_request(ProfileRequest, {"user": user, "n": 20 if n is None and not json else n, "offset": offset})
    with connected() as service:
        service.finish_leftovers()
        found = profiles.profile(service.source, request)
    if json:
        return print_json(found)
    sheep = ", a gray sheep" if found.gray_sheep else ""
    lines: dict[str, Any] = {
        "User": f"{found.user}, with {found.history_total:,} items",
        "Degree": f"{found.degree:,} (centrality {found.centrality:.3f}){sheep}",
        "Attributes": ", ".join(f"{name}={value}" for name, value in found.attributes.items()),
        "Interests": ", ".join(found.interests),
        "Keywords": ", ".join(found.keywords),
        "Clusters": "; ".join(" ".join(cluster.keywords[:3]) for cluster in found.interest_clusters),
        "Tags": ", ".join(dict.fromkeys(tag.tag for tag in found.tags)),
    }
    print("".join(f"{label + ':':12}{plain(text)}\n" for label, text in lines.items() if text))
    rows = ((f"{e.time:%Y-%m-%d %H:%M}", e.item, e.rating, e.actions or None, e.title) for e in found.history)
    return print_table(["time (UTC)", "item", "rating", "actions", "title"], rows)


def print_items(items: "list[Listed]", offset: int = 0) -> None:
    if not items:
        print("There are no items to list.", file=sys.stderr)
    rows = (
        (rank, entry.item, entry.title, f"{entry.score:.3f}", entry.source, _reasons(entry))
        for rank, entry in enumerate(items, offset + 1)
    )
    print_table(["#", "item", "title", "score", "source", "because"], rows)


def _reasons(entry: "Listed") -> str:
    if entry.because is None:
        return ""
    return "; ".join([*(own.title or own.item for own in entry.because.items), *entry.because.keywords])


def _write_all(source: "Source", request: "ListRequest", json: bool) -> None:
    from rillrec.files.spreadsheet import as_text
    from rillrec.recommend.lists import recommend_to_all

    writer = csv.writer(sys.stdout)
    if not json:
        writer.writerow(["user", "rank", "item", "score", "title", "source"])
    with progress() as say:
        say("Ranking for every user")
        for answer in recommend_to_all(source, request):
            if json:
                print_json(answer)
                continue
            user = as_text(answer.user)
            writer.writerows(
                (user, rank, as_text(entry.item), entry.score, as_text(entry.title), entry.source)
                for rank, entry in enumerate(answer.items, request.offset + 1)
            )
