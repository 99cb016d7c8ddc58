"""Read the settings for reaching Kafka, and give them to kafka-python and to Spark."""

import json
import os
import ssl
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, SecretStr, ValidationError, model_validator

from ripemap_common.errors import RipemapError, first_problem
from ripemap_common.sheets.tables import read_text
from ripemap_schemas.envelope import DEFAULT_TOPIC, Key
from ripemap_schemas.photo import Record

PASSWORD_VARIABLE = "RIPEMAP_KAFKA_PASSWORD"
LOGIN_MODULES = {"PLAIN": "plain.PlainLoginModule", "SCRAM": "scram.ScramLoginModule"}


class KafkaSettings(Record):
    """A broker's address, with the topic, the login and the TLS settings to use there."""

    model_config = ConfigDict(extra="forbid")

    bootstrap: str
    topic: str = DEFAULT_TOPIC
    drone: Key | None = None
    tls: bool = False
    ca: str | None = Field(default=None, description="PEM to trust, in place of the system's")
    ca_file: Path | None = None
    check_hostname: bool = True
    certificate_file: Path | None = Field(default=None, description="PEM, for mutual TLS")
    key_file: Path | None = Field(default=None, description="Its PKCS #8 key, not encrypted")
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError(f"a username goes with a password, or with {PASSWORD_VARIABLE}")
        if (self.certificate_file is None) != (self.key_file is None):
            raise ValueError("a certificate_file goes with a key_file")
        if not self.check_hostname and not self._trusted():
            raise ValueError("check_hostname = false is safe only with a ca or a ca_file")
        return self

    def _trusted(self) -> str | None:
        return read_text(self.ca_file) if self.ca_file else self.ca

    @property
    def protocol(self) -> str:
        return "SASL_" * bool(self.username) + ("SSL" if self.tls else "PLAINTEXT")

    def client_options(self) -> dict[str, Any]:
        """Give the keyword arguments for kafka-python's clients."""
        options: dict[str, Any] = {
            "bootstrap_servers": self.bootstrap.split(","),
            "security_protocol": self.protocol,
        }
        if self.tls:
            try:
                options["ssl_context"] = context = ssl.create_default_context(
                    cadata=self._trusted()
                )
                if self.certificate_file:
                    context.load_cert_chain(self.certificate_file, self.key_file, password="")
            except OSError as error:
                raise RipemapError(f"a certificate or key for Kafka is unusable: {error}") from None
            context.check_hostname = options["ssl_check_hostname"] = self.check_hostname
        if self.password:
            options |= {
                "sasl_mechanism": self.mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password.get_secret_value(),
            }
        return options

    def java_options(self) -> dict[str, str]:
        """Give the properties for Spark's Java client.

        Certificates go by value, so that executors need no files.
        """
        options = {"bootstrap.servers": self.bootstrap, "security.protocol": self.protocol}
        if trusted := self._trusted():
            options |= {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": trusted}
        if not self.check_hostname:
            options["ssl.endpoint.identification.algorithm"] = ""
        if self.certificate_file and self.key_file:
            options |= {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.certificate.chain": read_text(self.certificate_file),
                "ssl.keystore.key": read_text(self.key_file),
            }
        if self.password:
            module = f"org.apache.kafka.common.security.{LOGIN_MODULES[self.mechanism[:5]]}"
            user, password = map(_quoted, (self.username, self.password.get_secret_value()))
            options |= {
                "sasl.mechanism": self.mechanism,
                "sasl.jaas.config": f"{module} required username={user} password={password};",
            }
        return options

    def as_toml(self) -> str:
        """Write the settings, password included, as `read_kafka_settings` reads them."""
        values = self.model_dump(mode="json", exclude_defaults=True)
        if self.password:
            values["password"] = self.password.get_secret_value()
        return "".join(f"{key} = {_quoted(value)}\n" for key, value in values.items())


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def read_kafka_settings(path: Path, bootstrap: str | None = None) -> KafkaSettings:
    """Read a TOML file of settings. `bootstrap` overrides the address in it.

    The files that it names are relative to it. A login or a certificate turns TLS on.
    """
    try:
        values = tomllib.loads(read_text(path))
        for key in values.keys() & {"ca_file", "certificate_file", "key_file"}:
            values[key] = path.parent / str(values[key])
        if "username" in values and PASSWORD_VARIABLE in os.environ:
            values["password"] = os.environ[PASSWORD_VARIABLE]
        values.setdefault("tls", bool(values.keys() & {"ca", "ca_file", "key_file", "username"}))
        return KafkaSettings.model_validate(
            values | ({"bootstrap": bootstrap} if bootstrap else {})
        )
    except tomllib.TOMLDecodeError as error:
        raise RipemapError(f"{path}: not TOML ({error})") from None
    except ValidationError as error:
        raise RipemapError(f"{path}: {first_problem(error)}") from None
