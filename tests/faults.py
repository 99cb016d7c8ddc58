"""A seeded run of a fleet in which everything fails, held against a quiet run.

python -m tests.faults --photos 2000 --faults 54
"""

import argparse
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import text

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from ripemap_common.errors import UnreachableError
from tests.support.apple_photos import apple_photo
from tests.support.cluster import KafkaCluster, SparkCluster
from tests.support.commands import answers, json_lines, kill_process_tree, table, wait_for
from tests.support.orchards import grid_trees
from tests.support.postgres import Postgres

DRONES, ORCHARDS = 8, ("north", "south")
KINDS = ("producer", "broker", "executor", "driver", "database", "link")
PAUSE_S = (1, 6)


def with_maps(address):
    with open_atlas(address, write=True) as atlas:
        for orchard in ORCHARDS:
            save_map(atlas, orchard, grid_trees(4, 30))
    return address


class Service:
    """A command that is started again when it ends, as systemd would."""

    def __init__(self, folder, name, *arguments):
        self.log, self._folder, self._arguments = folder / f"{name}.log", folder, arguments
        self.start()

    def start(self):
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "ripemap", *map(str, self._arguments)]
            self.process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def revive(self):
        if self.process.poll() is not None:
            self.start()

    def kill(self):
        if self.process.poll() is None:
            kill_process_tree(self.process.pid)
        self.process.wait()


class Fleet:
    """The stream and the drones' senders, with the services that they depend on."""

    def __init__(self, folder, kafka, spark, postgres, stack):
        self.folder, self.kafka, self.spark, self.postgres = folder, kafka, spark, postgres
        self.atlas = with_maps(postgres.new_address())
        cluster = "--bootstrap", kafka.bootstrap, "--master", spark.master, "--topic", "faults"
        self.driver = Service(
            folder, "driver", "stream", "--atlas", self.atlas.text, "--model", "fruit", *cluster
        )
        self.producers = [
            Service(
                folder,
                f"send{n}",
                "send",
                *sending(n),
                "--watch",
                "--state",
                f"state{n}",
                "--bootstrap",
                kafka.drone_bootstrap,
                "--topic",
                "faults",
            )
            for n in range(DRONES)
        ]
        for service in (self.driver, *self.producers):
            stack.callback(service.kill)

    def stored(self):
        """Restart any command that has ended, and count the stored photos."""
        for service in (self.driver, *self.producers):
            service.revive()
        try:
            with open_atlas(self.atlas) as atlas:
                return atlas.value(text("SELECT count(*) FROM photos"))
        except UnreachableError:
            return 0

    def suffer(self, kind, draw, down_s):
        """Cause one fault. `draw` chooses which process or broker it strikes."""
        if kind in ("producer", "driver"):
            (self.driver if kind == "driver" else self.producers[draw % DRONES]).kill()
        elif kind == "broker":
            # Three brokers promise to outlive the loss of one at a time.
            wait_for(self.kafka.all_ready)
            self.kafka.kill(draw % 3)
            time.sleep(down_s)
            self.kafka.start(draw % 3)
        elif kind == "executor":
            wait_for(lambda: self.stored() >= 0 and self.spark.executors())
            kill_process_tree((alive := self.spark.executors())[draw % len(alive)].pid)
        elif kind == "database":
            self.postgres.kill()
            time.sleep(down_s)
            self.postgres.start()
        else:
            for relay in self.kafka.relays:
                relay.cut()
            time.sleep(down_s)
            for relay in self.kafka.relays:
                relay.mend()


def sending(drone):
    """Give the arguments of `send` for one drone."""
    return f"card{drone}", "--drone", f"drone{drone}", "--orchard-name", ORCHARDS[drone % 2]


def take_photos(folder, numbers, seconds):
    """Write photos to each drone's card, each in two parts, as a slow card would."""
    for number in numbers:
        parts = {n: apple_photo(n, number) for n in range(DRONES)}
        for part in (slice(4000), slice(4000, None)):
            for n, content in parts.items():
                (folder / f"card{n}").mkdir(exist_ok=True)
                with (folder / f"card{n}/{number:04}.jpg").open("ab") as file:
                    file.write(content[part])
            time.sleep(seconds / len(numbers) / 2)


def run_with_faults(folder, kafka, spark, postgres, photos, faults, seed):
    """Cause faults while new photos keep coming. Returns the full atlas, and the faults by kind."""
    draws = random.Random(seed)
    kinds = [kind for _ in range(0, faults, len(KINDS)) for kind in draws.sample(KINDS, len(KINDS))]
    shares = np.array_split(range(photos // DRONES), faults + 1)
    with ExitStack() as stack:
        fleet = Fleet(folder, kafka, spark, postgres, stack)
        take_photos(folder, shares[0].tolist(), 0)
        for number, (kind, share) in enumerate(zip(kinds, shares[1:], strict=False)):
            # Two faults come at a time, and then the stream must show that it is at work again.
            if number % 2 == 0:
                before, taken = fleet.stored(), DRONES * int(share[0])
                wait_for(lambda b=before, t=taken: fleet.stored() > min(b, t - 1), 600)
            camera = threading.Thread(target=take_photos, args=(folder, share.tolist(), PAUSE_S[1]))
            camera.start()
            time.sleep(draws.uniform(*PAUSE_S))
            fleet.suffer(kind, draws.randrange(2**30), draws.uniform(*PAUSE_S))
            camera.join()
            print(f"{number + 1}. {kind}: {fleet.stored()} stored", file=sys.stderr, flush=True)
        wait_for(lambda: fleet.stored() >= photos, 600)
        # Ctrl-C makes it solve every flight, which would otherwise wait for a quiet minute.
        fleet.driver.process.send_signal(signal.SIGINT)
        assert fleet.driver.process.wait(600) == 0, fleet.driver.log.read_text()
    return fleet.atlas, Counter(kinds[:faults])


def quiet_run(folder, bootstrap):
    """Stream the same photos into a GeoPackage, on one machine, with nothing going wrong."""
    kafka = "--bootstrap", bootstrap, "--topic", "quiet"
    for n in range(DRONES):
        json_lines("send", *sending(n), *kafka, cwd=folder)
    atlas = with_maps(Address(folder / "quiet.gpkg"))
    json_lines("stream", "--atlas", atlas, "--model", "fruit", "--drain", *kafka)
    return atlas


def check(folder, kafka, spark, postgres, photos, faults, seed):
    """Check that a run with faults gives the atlas of a quiet run. Returns a line to report."""
    atlas, suffered = run_with_faults(folder, kafka, spark, postgres, photos, faults, seed)
    found, wanted = answers(atlas), answers(quiet_run(folder, kafka.bootstrap))
    (receipt,) = json_lines("status", "--atlas", atlas)
    assert (len(found["photos"]), receipt["stored"], table(atlas, "rejects")) == (
        photos,
        photos,
        [],
    )
    assert len(wanted["detections"]) > photos
    assert found == wanted
    return f"{dict(suffered)}: {photos} photos stored once each, of {receipt['sent']} messages"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--photos", 2000), ("--faults", 54), ("--seed", 0)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    with (
        TemporaryDirectory() as scratch,
        closing(KafkaCluster(folder := Path(scratch))) as kafka,
        closing(SparkCluster(folder)) as spark,
        Postgres() as postgres,
    ):
        print(check(folder, kafka, spark, postgres, **vars(options)))


if __name__ == "__main__":
    main()
