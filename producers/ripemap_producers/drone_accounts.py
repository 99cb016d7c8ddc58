"""Manage drones' accounts on the embedded broker. An account may only send photos."""

import secrets

from kafka import admin

from ripemap_common.errors import RipemapError
from ripemap_producers.kafka_client import kafka_errors
from ripemap_producers.topic import Topic

MECHANISM = "SCRAM-SHA-512"


def add_account(topic: Topic, name: str) -> str:
    """Create a drone's account, and give its new password.

    The broker keeps the password only as a salted hash.
    """
    password = secrets.token_urlsafe(24)
    photos = admin.ResourcePattern(admin.ResourceType.TOPIC, topic.name)
    write = admin.ACLOperation.WRITE, admin.ACLPermissionType.ALLOW
    with kafka_errors(topic.kafka):
        if failed := topic.admin.create_acls([admin.ACL(f"User:{name}", "*", *write, photos)])[
            "failed"
        ]:
            raise RipemapError(f"Kafka could not add {name}: {failed}")
    _alter_credentials(topic, name, admin.UserScramCredentialUpsertion(name, MECHANISM, password))
    return password


def remove_account(topic: Topic, name: str) -> None:
    """Delete a drone's account and its rights, which also stops a drone that is connected."""
    anything = admin.ResourcePatternFilter(
        admin.ResourceType.ANY, None, admin.ACLResourcePatternType.ANY
    )
    rights = admin.ACLOperation.ANY, admin.ACLPermissionType.ANY
    with kafka_errors(topic.kafka):
        topic.admin.delete_acls([admin.ACLFilter(f"User:{name}", None, *rights, anything)])
    _alter_credentials(topic, name, admin.UserScramCredentialDeletion(name, MECHANISM))


def _alter_credentials(topic: Topic, name: str, change: object) -> None:
    with kafka_errors(topic.kafka):
        if problem := topic.admin.alter_user_scram_credentials([change]).get(name):
            raise RipemapError(f"Kafka could not change the account of {name}: {problem}")
