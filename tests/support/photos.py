"""Make small JPEGs with chosen tags."""

import io

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

LON, LAT = 11.25, 46.5
DJI = {
    "drone-dji:RelativeAltitude": "+20.0",
    "drone-dji:GimbalYawDegree": "+0.0",
    "drone-dji:GimbalPitchDegree": "-90.0",
    "drone-dji:GimbalRollDegree": "+0.0",
}


def xmp_packet(attributes, elements=""):
    listed = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF>'
        f"<rdf:Description {listed}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def rationals(degrees):
    """Give an angle's size as the degrees, minutes and seconds that EXIF holds."""
    millionths = round(abs(degrees) * 3600e6)
    whole, rest = divmod(millionths, 3600 * 10**6)
    return whole, rest // (60 * 10**6), IFDRational(rest % (60 * 10**6), 10**6)


def noise(seed=0, size=(320, 240)):
    """Make a smooth picture of random colours, which the seed chooses."""
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    return Image.fromarray(coarse).resize(size)


def jpeg(
    image=None, lon=LON, lat=LAT, xmp=DJI, elements="", main=(), exif=(), gps=(), time="10:00:00"
):
    """Encode a picture with a DJI drone's tags. With `lon=None` it has no GPS tags.

    `main`, `exif` and `gps` add tags to those EXIF directories by name. `xmp` gives the XMP
    packet's attributes, and `elements` its inner XML.
    """
    tags = Image.Exif()
    tags.update({ExifTags.Base[name]: v for name, v in {"Make": "DJI", **dict(main)}.items()})
    details = {"DateTimeOriginal": f"2026:09:14 {time}", "FocalLengthIn35mmFilm": 24, **dict(exif)}
    tags[ExifTags.IFD.Exif] = {ExifTags.Base[k]: v for k, v in details.items() if v is not None}
    if lon is not None:
        place = {
            "GPSLongitude": rationals(lon),
            "GPSLongitudeRef": "W" if lon < 0 else "E",
            "GPSLatitude": rationals(lat),
            "GPSLatitudeRef": "S" if lat < 0 else "N",
            **dict(gps),
        }
        tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS[name]: value for name, value in place.items()}
    out = io.BytesIO()
    (image or noise()).save(out, "JPEG", exif=tags, xmp=xmp_packet(xmp, elements), quality=92)
    return out.getvalue()


def write_flight(folder, count):
    """Write photos that were taken a second apart, on a line to the east."""
    folder.mkdir(parents=True, exist_ok=True)
    for n in range(count):
        photo = jpeg(noise(n), lon=LON + n * 5e-5, time=f"10:{n // 60:02}:{n % 60:02}")
        (folder / f"DJI_{n:04}.JPG").write_bytes(photo)
    return folder


def claiming_size(photo, width, height):
    """Change the size that a JPEG's frame header gives, and nothing else."""
    start = photo.rindex(b"\xff\xc0") + 5
    return photo[:start] + height.to_bytes(2) + width.to_bytes(2) + photo[start + 4 :]
