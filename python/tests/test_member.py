from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import until

from nsd_client import errors


def formed(client):
    job = client.create_job(roles={"worker": (1, 2)}, settle=60)
    a, b = job.join("a", slots=2, data="1234"), job.join("b", slots=3)
    return job, a, b


def test_ranks_and_barriers(client):
    job, a, b = formed(client)
    with a, b, ThreadPoolExecutor() as pool:
        place = b.wait_for_rank()
        assert (place.rank, place.size, place.first_slot, place.world_size) == (1, 2, 2, 5)
        assert (place.root_data, place.ports) == ("1234", range(10166, 12214))
        with pytest.raises(TimeoutError, match="lacks b"):
            a.barrier("start", 0.05)
        list(pool.map(lambda member: member.barrier("start", 60), [a, b]))
    assert job.info()["state"] == "finished"


def test_a_loss_interrupts_the_rest_and_a_spare_steps_in(client):
    job, a, b = formed(client)
    with a, job.join("spare") as spare, ThreadPoolExecutor() as pool:
        a.wait_for_rank()
        with pytest.raises(TimeoutError):
            spare.wait_for_rank(0.05)
        assert not a.interrupted
        promoted = pool.submit(spare.wait_for_rank, 60)
        job.meta.put("held", b"", owner=b)
        b.leave()
        assert a.wait_for_interruption(60)
        with pytest.raises(errors.Conflict):
            a.barrier("step")
        with pytest.raises(errors.Conflict):
            job.meta.get("held", wait=60, generation=1)
        a.reform("b is gone")
        assert (a.wait_for_rank(60).generation, promoted.result().rank) == (2, 1)
        assert not a.interrupted
    assert job.info()["last_failure"]["message"] == "b is gone"


def test_a_replaced_member_is_fenced(client):
    job = client.create_job(roles={"worker": 1}, ttl=4)
    old = job.join("a")
    with pytest.raises(errors.Conflict):
        job.join("a")
    with job.join("a", replace=True) as new:
        assert new.resumed
        until(lambda: old.fenced, "the old incarnation to hear")
        with pytest.raises(errors.Fenced):
            old.leave(done=True)
        assert not new.interrupted


def test_an_abort_ends_the_wait_for_a_rank(client):
    job = client.create_job(roles={"worker": 2})
    member = job.join()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(member.wait_for_rank, 60)
        job.abort("enough")
        with pytest.raises(errors.Conflict, match="failed"):
            waiting.result()


def test_an_exception_leaves_without_done(client):
    job = client.create_job(roles={"worker": 1})
    with pytest.raises(KeyError), job.join():
        raise KeyError
    assert job.info()["state"] == "degraded"
    assert [member["state"] for member in job.members()] == ["unregistered"]


def test_a_pool_has_no_rank_to_wait_for(client):
    with client.create_job().join() as member, pytest.raises(errors.Conflict, match="pool"):
        member.wait_for_rank(60)


def test_a_fenced_member_cannot_touch_its_successors_keys(client):
    job = client.create_job()
    former = job.join("m")
    with job.join("m", replace=True) as holder:
        job.meta.put("lock", b"1", owner=holder)
        for write in job.meta.add, job.meta.delete, job.meta.delete_prefix:
            with pytest.raises(errors.Fenced):
                write("lock", owner=former)
        assert job.meta.add("lock", owner=holder) == 2
        assert job.meta.delete("lock", owner=holder)
