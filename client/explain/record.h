/* Every compile that is planned leaves a record of what went into it. The next miss of that source
 * is explained by comparing the two. */
#pragma once

#include "client/run/compile.h"

#include <entry.pb-c.h>

Entry__CompileRecord *record_of(const struct plan *plan, const struct compilation *done);

/* The project's root and the directory, as the record's call had them. */
const char *record_root(struct arena *arena, const Entry__CompileRecord *record);
const char *record_directory(struct arena *arena, const Entry__CompileRecord *record);

bool record_fields_differ(ProtobufCBinaryData left, ProtobufCBinaryData right);
void record_index(Entry__CompileRecord__Item *const *items, size_t count, struct table *by_name);
/* The files of that part of the toolchain whose contents the other record does not have. */
struct strings record_members_only_in(struct arena *arena, const Entry__CompileRecord *record,
                                      const Entry__CompileRecord *other, ProtobufCBinaryData part);
