"""Read what has been sent to a Kafka topic."""

from contextlib import closing, contextmanager

from kafka import KafkaConsumer


@contextmanager
def inbox(bootstrap, topic):
    """Give a function that lists all of a topic's messages so far."""
    seen = []
    with closing(
        KafkaConsumer(topic, bootstrap_servers=bootstrap, auto_offset_reset="earliest")
    ) as consumer:

        def messages():
            seen.extend(m for part in consumer.poll(100).values() for m in part)
            return seen

        yield messages
