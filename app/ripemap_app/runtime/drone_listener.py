"""The embedded broker's listener for real drones: TLS, and a password for each."""

import os
import socket
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ripemap_common.errors import RipemapError
from ripemap_common.files import replacing
from ripemap_producers.drone_accounts import MECHANISM
from ripemap_schemas.kafka_settings import KafkaSettings

KEY_FILE = "tls.pem"
CERTIFICATE_START = "-----BEGIN CERTIFICATE-----"
LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"


class DroneListener(NamedTuple):
    """The address at which the broker listens for drones."""

    host: str
    port: int

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def check(self) -> None:
        """Raise unless this machine can listen there, and a drone could use the address."""
        try:
            family, *_, place = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)[0]
            socket.create_server(place, family=family).close()
        except (OSError, UnicodeError) as error:
            raise RipemapError(f"cannot listen at {self.address}: {error}") from error
        if place[0] in ("0.0.0.0", "::"):
            raise RipemapError("--host must be this machine's address as the drones see it")

    def broker_settings(self, folder: Path) -> dict[str, str]:
        """Give Kafka's settings for TLS and SCRAM, and make the key if there is none."""
        _make_key(folder / KEY_FILE)
        own = "listener.name.drones"
        return {
            f"{own}.ssl.keystore.type": "PEM",
            f"{own}.ssl.keystore.location": KEY_FILE,
            f"{own}.sasl.enabled.mechanisms": MECHANISM,
            f"{own}.{MECHANISM.lower()}.sasl.jaas.config": LOGIN,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            # Only the listeners on loopback let anyone in without a name.
            "super.users": "User:ANONYMOUS",
        }

    def drone_settings(self, folder: Path, topic: str) -> KafkaSettings:
        """Give the settings that every drone shares, which are all but its account.

        A drone trusts this one certificate, so the host's name is not checked.
        """
        certificate = (
            CERTIFICATE_START + (folder / KEY_FILE).read_text().split(CERTIFICATE_START)[1]
        )
        return KafkaSettings(
            bootstrap=self.address, topic=topic, tls=True, ca=certificate, check_hostname=False
        )


def write_secret(path: Path, text: str) -> None:
    """Write a file that only its owner can read."""
    with replacing(path) as draft:
        draft.touch(0o600)
        draft.write_text(text, "utf-8")


def _make_key(path: Path) -> None:
    """Write a private key and its self-signed certificate, unless the file exists."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    if path.exists():
        return
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name(
        [x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Ripemap {os.urandom(4).hex()}")]
    )
    # A drone's computer may start with its clock at 1970.
    certificate = x509.CertificateBuilder(
        name,
        name,
        key.public_key(),
        x509.random_serial_number(),
        datetime(1960, 1, 1),
        datetime(2100, 1, 1),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_secret(path, (private + certificate.public_bytes(pem)).decode())
