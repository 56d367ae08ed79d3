"""Splits a 64-bit little-endian object into parts that do not depend on each other's offsets."""

import struct

SYMBOLS, STRINGS, RELOCATIONS, NO_BITS = 2, 3, 4, 8
RELOCATABLE, COMPRESSED = 1, 0x800
SYMBOL = struct.Struct("<IBBHQQ")


def string_at(table, offset):
    return table[offset:table.index(b"\0", offset)]


def relocations(body, symbols, pools):
    """One line for each. An offset into one of the `pools` gives way to the string there."""
    lines = []
    for offset, kind, number, addend in struct.iter_unpack("<QIIq", body):
        *_, section, value, _ = SYMBOL.unpack_from(symbols, number * SYMBOL.size)
        target = string_at(pools[section], value + addend) if section in pools else b"%d" % addend
        lines.append(b"%d %d %d %s" % (offset, kind, number, target))
    return b"\n".join(lines)


def sections(data):
    """Returns a list of (name, contents), or None if `data` is no such object. Symbols come with
    their names, in place of the string tables. What follows the object is the part "tail".

    gcc orders the file names of debug information by their hashes, so one temporary name moves
    them all. Those names therefore stand in the relocations that refer to them."""
    if not data.startswith(b"\x7fELF\x02\x01"):
        return None
    try:
        start, = struct.unpack_from("<Q", data, 0x28)
        size, count, names = struct.unpack_from("<HHH", data, 0x3a)
        headers = [struct.unpack_from("<IIQQQQIIQQ", data, start + i * size) for i in range(count)]
        bodies = [data[header[4]:header[4] + header[5]] for header in headers]
        pools = {i: bodies[i] for i, header in enumerate(headers)
                 if string_at(bodies[names], header[0]) == b".debug_line_str"
                 and not header[2] & COMPRESSED and data[0x10] == RELOCATABLE}
        parts = [("header", data[:0x20] + data[0x30:0x34])]
        for i, (name, kind, flags, _, _, length, link, info, align, _) in enumerate(headers):
            body = bodies[i]
            if kind == SYMBOLS:
                body = b"\n".join(string_at(bodies[link], symbol[0]) + b" %r" % (symbol[1:],)
                                  for symbol in SYMBOL.iter_unpack(body))
            elif kind == RELOCATIONS and pools:
                body = relocations(body, bodies[link], pools)
            elif i in pools:
                body = b""
            elif kind == NO_BITS:
                body = b"%d" % length
            if kind != STRINGS:
                parts.append((string_at(bodies[names], name).decode("latin-1"),
                              b"%r\n" % ((kind, flags, link, info, align),) + body))
        program_end = struct.unpack_from("<Q", data, 0x20)[0] + 56 * data[0x38]
        return parts + [("tail", data[max(start + count * size, program_end):])]
    except (struct.error, IndexError, ValueError):
        return None
