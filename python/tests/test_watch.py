import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from nsd_client import Change, errors


def take(watch, count):
    return [(c.key, None if c.deleted else c.value) for c in itertools.islice(watch, count)]


def test_a_watch_hides_an_overflow(client):
    keys = client.create_job().meta
    version = keys.put("w/a", b"")
    watch = keys.watch("w/")
    assert next(watch) == Change("w/a", b"", version, deleted=False)
    keys.update({"w/b": b"1", "w/c": b"1", "x": b"1"})
    keys.delete("w/c")
    assert take(watch, 3) == [("w/b", b"1"), ("w/c", b"1"), ("w/c", None)]

    keys.put("w/d", b"1")
    keys.put("w/d", b"2")
    keys.delete("w/a")
    for _ in range(33):
        keys.put("x", bytes(256 << 10))
    assert take(watch, 2) == [("w/a", None), ("w/d", b"2")]
    keys.delete("w/b")
    assert take(watch, 1) == [("w/b", None)]


def test_a_watch_of_members_ends_with_its_job(client):
    job = client.create_job()
    watch = job.watch_members()
    with job.join("a"):
        assert next(watch)["state"] == "registered"
    assert next(watch)["state"] == "unregistered"
    job.exclude("a")
    assert next(watch)["deleted"]
    job.delete()
    with pytest.raises(errors.NotFound):
        next(watch)


def test_get_waits_for_the_next_version(client):
    keys = client.create_job().meta
    first = keys.put("k", b"1")
    assert keys.get("k", after=first, wait=0.05).version == first
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(keys.get, "k", after=first, wait=600)
        second = keys.put("k", b"2")
        assert waiting.result().value == b"2"
        waiting = pool.submit(keys.get, "k", after=second, wait=600)
        keys.delete("k")
        assert isinstance(waiting.exception(), errors.NotFound)


def test_names_by_number(client):
    assert client.tag_name(client.assign_tag("by number")) == "by number"
    assert client.tag_name(client.assign_tag()) is None
    assert client.type_name(client.define_type("by number")) == "by number"
    for find in (client.tag_name, client.type_name):
        with pytest.raises(errors.NotFound):
            find(1999)
