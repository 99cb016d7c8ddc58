"""Commands that read an atlas."""

from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table


def status(atlas: opt.Atlas, as_json: opt.Json = False) -> None:
    """Show what an atlas holds, and which photos it rejected."""
    from ripemap.summary import contents_lines, receipt_line, reject_lines
    from ripemap_atlas.store.geopackage import GeoPackage
    from ripemap_atlas.store.overview import overview
    from ripemap_schemas.evidence import Receipt

    with GeoPackage(atlas) as store:
        held = overview(store)
        if as_json:
            say_json(held)
            return
        say(receipt_line(Receipt(**held)), *contents_lines(store))
    if held["flights"]:
        say_table(list(held["flights"][0]), (list(flight.values()) for flight in held["flights"]))
    if held["rejects"]:
        say(*reject_lines([(reject["name"], reject["reason"]) for reject in held["rejects"]]))
