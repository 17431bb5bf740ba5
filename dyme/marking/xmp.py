"""Writes and reads the XMP packet that says, in IPTC's terms, that AI made a picture."""

import io
import re
from typing import Any
from xml.sax.saxutils import escape

from PIL import Image
from PIL.PngImagePlugin import PngInfo, putchunk

from dyme.marking.stamp import RECEIPT_ID, RECEIPT_URN, Mark, Stamp, dyme_version

_PACKET = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">
{}</rdf:Description>
</rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""
MAX_BYTES = 1 << 18
"""How much of a packet is searched, since a search holds the GIL."""
# An editor may write a property back as an attribute. No XML parser sees an untrusted file.
_RECEIPT = re.compile(rf""":DigImageGUID(?:>|=["']){RECEIPT_URN}({RECEIPT_ID})""".encode())
_SOURCE_TYPE = re.compile(rb":DigitalSourceType[^<]{1,100}?/digitalsourcetype/([A-Za-z]{1,64})")


def saved(image: Image.Image, format: str, stamp: Stamp, **encoding: Any) -> bytes:
    """Give a picture's PNG, JPEG or WebP file, with the stamp's packet."""
    packet, chunks = _packet(stamp), PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", packet)
    image.save(file := io.BytesIO(), format, xmp=packet, pnginfo=chunks, **encoding)
    return file.getvalue()


def labelled(file: bytes) -> bytes:
    """Add the source type to Pillow's PNG or JPEG of a drawing with no receipt, such as a sample.

    The packet is spliced in, so the pixels are not encoded again.
    """
    packet = _packet(Stamp())
    if file.startswith(b"\x89PNG"):
        putchunk(chunk := io.BytesIO(), b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + packet)
        start, block = 33, chunk.getvalue()  # After the signature and IHDR.
    else:
        body = b"http://ns.adobe.com/xap/1.0/\0" + packet
        start = 4 + int.from_bytes(file[4:6])  # After SOI and the JFIF segment.
        block = b"\xff\xe1" + (len(body) + 2).to_bytes(2) + body
    return file[:start] + block + file[start:]


def _packet(stamp: Stamp) -> bytes:
    properties = {
        "Iptc4xmpExt:DigitalSourceType": stamp.source_type,
        "Iptc4xmpExt:AISystemUsed": stamp.system,
        "Iptc4xmpExt:DigImageGUID": stamp.guid,
        "xmp:CreatorTool": f"dyme {dyme_version()}",
        "xmp:CreateDate": stamp.when,
    }
    lines = (f"<{name}>{escape(value)}</{name}>\n" for name, value in properties.items() if value)
    return _PACKET.format("".join(lines)).encode()


def read(file: bytes) -> Mark | None:
    """Find the source type and the receipt in a file's uncompressed packet, in any format."""
    start = max(0, file.find(b"<rdf:RDF"))
    found = [each.search(file, start, start + MAX_BYTES) for each in (_RECEIPT, _SOURCE_TYPE)]
    receipt, source_type = (match[1].decode() if match else None for match in found)
    return Mark(kind="xmp", receipt=receipt, source_type=source_type) if any(found) else None
