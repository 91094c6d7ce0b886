"""Start this two to four times. When one copy dies, the others take new ranks and go on."""

from nsd_client import Client

job = Client().create_job("demo", roles={"worker": (2, 4)}, ttl=10, renew=True)
with job.join() as me:
    steps = 0
    while steps < 30:
        place = me.wait_for_rank()
        print(f"generation {place.generation}: rank {place.rank} of {place.size}")
        while steps < 30 and not me.wait_for_interruption(0.5):
            steps += 1  # the work
            if me.pulse.waiting:  # a copy that came late
                me.reform()
        if me.interrupted:
            me.reform()
