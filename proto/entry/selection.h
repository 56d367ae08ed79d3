/* What an admin's selection of results means, on a server and on a bucket alike. */
#pragma once

#include "proto/wire/message.h"

#include <trust.pb-c.h>

/* Fails with ERR_INVALID if a field is malformed. */
MUST_CHECK bool selection_check(const Cubby__Selection *selection, struct error *err);
MUST_CHECK bool selection_check_digits(const char *digits, struct error *err); /* Or empty. */
/* Whether it names results, and not just a kind of write. */
bool selection_has_target(const Cubby__Selection *selection);
bool origin_has_part(const Cubby__Origin *origin, const char *part);

/* The write's key, id or file that starts with the digits, or NULL. */
const char *write_digest_with(const Cubby__Write *write, const char *digits);
/* Whether an input, a part of the toolchain or the commit starts with them. */
bool origin_has_digest(const Cubby__Origin *origin, const char *digits);
/* These two are true for no digits. `packed` is an event of the audit log, as it was hashed. */
bool report_has_digest(const Cubby__Report *report, const char *digits);
bool event_has_digest(const Cubby__Event *event, struct bytes packed, const char *digits);

/* Fails with ERR_INVALID for an override that has no note, or is of no release. */
MUST_CHECK bool override_check(const Cubby__ActRequest *request, struct error *err);
/* Whether a person would see nothing of the text. */
bool note_is_blank(const char *note);

/* A decision's preview is a digest of the words that say what it changes. */
void preview_add(struct hasher *hasher, const char *word);
char *preview_finish(struct hasher *hasher, struct arena *arena);
/* Fails with ERR_CONFLICT, for a decision that would now change `count` entries. */
bool preview_fail(uint64_t count, struct error *err);

#define LONE_POINTER                                                                               \
    "that is a list of inputs, and no object of its compile is known, so this would stop none: "   \
    "name the object's file or key"
/* For the log of decisions. Empty if nothing is selected. */
const char *selection_text(struct arena *arena, const Cubby__Selection *selection);
/* Whether `typed` is a part of the source's name from its root, or a whole path to it. */
bool selection_names_source(const char *typed, const char *source);
