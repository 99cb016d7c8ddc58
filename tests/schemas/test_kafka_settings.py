"""Reading the file of Kafka's settings."""

import pytest

from ripemap_common.errors import RipemapError
from ripemap_schemas.kafka_settings import read_kafka_settings


def test_settings_are_safe_by_default(tmp_path, monkeypatch):
    monkeypatch.setenv("RIPEMAP_KAFKA_PASSWORD", 'a"b')
    (file := tmp_path / "k.toml").write_text('bootstrap = "k:1"\nusername = "u"')
    kafka = read_kafka_settings(file)
    assert (kafka.protocol, 'a"b' in repr(kafka)) == ("SASL_SSL", False)
    assert kafka.java_options()["sasl.jaas.config"].endswith(r'password="a\"b";')
    file.write_text('bootstrap = "k:1"\npasword = "x"')
    with pytest.raises(RipemapError, match=r"k\.toml: pasword"):
        read_kafka_settings(file)
