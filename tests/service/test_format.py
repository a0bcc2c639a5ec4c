"""What an earlier release stored still opens. Never write these samples again: add one for each new format."""

import gzip
from pathlib import Path

from rillrec.cli.connect import connected
from rillrec.offline.retrain import retrain
from rillrec.recommend.profile import profile
from rillrec.recommend.requests import ProfileRequest
from rillrec.settings import Settings
from tests.support.services import apply, counts, history, listed, rating


def test_format_1(tmp_path):
    (tmp_path / "appendonly.aof").write_bytes(gzip.decompress(Path(__file__).with_name("format-1.aof.gz").read_bytes()))
    with connected(Settings(data_dir=tmp_path)) as service:
        apply(service, [rating("erased", "i0", time=50)])
        service.settle(full=True)
        assert counts(service) == {"users": 13, "items": 30, "ratings": 97, "actions": 1, "tags": 1}
        assert history(service, "erased") == {}
        found = profile(service.source, ProfileRequest("visitor"))
        assert (found.user, found.interests, found.tags[0].tag) == ("ana", ["rivers"], "calm")
        assert [(entry.title, entry.rating, entry.actions) for entry in found.history] == [("One", 3.5, 1)]
        assert service.source.model_version == 1
        assert len(listed(service, "u0")) == len(listed(service, "u0", model="svdpp-w")) == 10
        assert retrain(service).previous == 1
