"""Splits a 64-bit little-endian object into parts that do not depend on each other's offsets."""

import struct

SYMBOLS, STRINGS, NO_BITS = 2, 3, 8


def string_at(table, offset):
    return table[offset:table.index(b"\0", offset)]


def sections(data):
    """Returns a list of (name, contents), or None if `data` is no such object. Symbols come with
    their names, in place of the string tables. What follows the object is the part "tail"."""
    if not data.startswith(b"\x7fELF\x02\x01"):
        return None
    try:
        start, = struct.unpack_from("<Q", data, 0x28)
        size, count, names = struct.unpack_from("<HHH", data, 0x3a)
        headers = [struct.unpack_from("<IIQQQQIIQQ", data, start + i * size) for i in range(count)]
        bodies = [data[header[4]:header[4] + header[5]] for header in headers]
        parts = [("header", data[:0x20] + data[0x30:0x34])]
        for (name, kind, flags, _, _, length, link, info, align, _), body in zip(headers, bodies):
            if kind == SYMBOLS:
                body = b"\n".join(string_at(bodies[link], symbol[0]) + b" %r" % (symbol[1:],)
                                  for symbol in struct.iter_unpack("<IBBHQQ", body))
            elif kind == NO_BITS:
                body = b"%d" % length
            if kind != STRINGS:
                parts.append((string_at(bodies[names], name).decode("latin-1"),
                              b"%r\n" % ((kind, flags, link, info, align),) + body))
        program_end = struct.unpack_from("<Q", data, 0x20)[0] + 56 * data[0x38]
        return parts + [("tail", data[max(start + count * size, program_end):])]
    except (struct.error, IndexError, ValueError):
        return None
