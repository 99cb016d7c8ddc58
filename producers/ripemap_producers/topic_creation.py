"""Create a topic with as much of what Ripemap wants as its host allows."""

import warnings
from collections.abc import Iterator, Mapping
from itertools import combinations

from kafka import KafkaAdminClient, errors

from ripemap_common.errors import RipemapError

MOST_REPLICAS = 3
SIZE = "max.message.bytes"
# A host does not say what it would take, so these are tried in turn.
SMALLER_SIZES = tuple(megabytes * 2**20 for megabytes in (32, 20, 16, 10, 8, 4, 2))
# The first is the first to be given up. Any other setting is essential.
OPTIONAL = ("segment.ms", "min.insync.replicas", "message.timestamp.type", "retention.ms")
BROKER_DEFAULT = -1
REFUSED_SETTINGS = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
    errors.InvalidPartitionsError,
    errors.InvalidReplicationFactorError,
)


def create_topic(
    admin: KafkaAdminClient, name: str, settings: Mapping[str, str], partitions: int, brokers: int
) -> None:
    """Create the topic, and warn of each setting that the host would not have."""
    replicas = min(brokers, MOST_REPLICAS)
    wanted = {**settings, "min.insync.replicas": str(max(replicas - 1, 1))}
    for parts, copies in ((partitions, replicas), (BROKER_DEFAULT, BROKER_DEFAULT)):
        shape = {"num_partitions": parts, "replication_factor": copies}
        for configs in _settings_to_try(wanted):
            try:
                admin.create_topics({name: {**shape, "configs": configs}})
            except REFUSED_SETTINGS as error:
                refusal = error
                continue
            if changed := [key for key in wanted if configs.get(key) != wanted[key]]:
                given = (f"{key} is {configs.get(key, 'its own default')}" for key in changed)
                warnings.warn(
                    f"This Kafka refuses Ripemap's usual settings, so for topic {name}, "
                    f"{', and '.join(given)}.",
                    stacklevel=1,
                )
            return
    raise RipemapError(
        f"Kafka refuses to make topic {name} ({refusal.message}); ask its operator for the topic"
    ) from refusal


def _settings_to_try(wanted: dict[str, str]) -> Iterator[dict[str, str]]:
    """Give the wanted settings first, then smaller messages, then fewer of the other settings."""
    optional = [key for key in OPTIONAL if key in wanted]
    for count in range(len(optional) + 1):
        for dropped in combinations(optional, count):
            yield (configs := {key: value for key, value in wanted.items() if key not in dropped})
            if SIZE in configs:
                yield from (configs | {SIZE: str(size)} for size in SMALLER_SIZES)
                yield {key: value for key, value in configs.items() if key != SIZE}
