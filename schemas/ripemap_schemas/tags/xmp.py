"""Parse an XMP packet into a flat dictionary."""

from contextlib import suppress
from xml.parsers import expat

STRUCTURE_PREFIXES = ("rdf:", "x:", "xmlns", "xml:")


def read_xmp(packet: bytes) -> dict[str, str]:
    """Map "prefix:name", or "prefix:struct/field", in lower case, to its text.

    Attribute and element forms read alike, and a list's items are joined by commas. Cameras write
    broken XML, so what comes before a fault is kept.
    """
    values: dict[str, str] = {}
    path: list[str | None] = [None]
    text: list[str] = []

    def key_of(name: str) -> str | None:
        parent = path[-1]
        if name.startswith(STRUCTURE_PREFIXES):
            return parent
        return f"{parent[:200]}/{name.rpartition(':')[2]}".lower() if parent else name.lower()

    def start(name: str, attributes: dict[str, str]) -> None:
        path.append(key_of(name))
        text.clear()
        for attribute, value in attributes.items():
            if not attribute.startswith(STRUCTURE_PREFIXES) and (key := key_of(attribute)):
                values.setdefault(key, value.strip())

    def end(name: str) -> None:
        key, value = path.pop(), "".join(text).strip()
        text.clear()
        if key and value and name == "rdf:li" and key in values:
            values[key] += f",{value}"
        elif key and value:
            values.setdefault(key, value)

    def refuse_doctype(*_declaration: object) -> None:
        raise expat.ExpatError("XMP has no DOCTYPE, and its entities can be made to explode")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text.append, refuse_doctype
    with suppress(expat.ExpatError):
        parser.Parse(packet.lstrip(b"\0 \r\n\t"), True)
    return values
