/* The enums that the ledger and the JSON spell as words. A row is a member and its word. The words
 * are stored, so none may change. */
#pragma once

#include "common/mem.h"

#include <ledger.pb-c.h>
#include <string.h>

#define ENUM_MEMBER(member, word) member,
#define ENUM_WORD(member, word) word,

/* Defines `enum TYPE`, TYPE_name(member) and TYPE_of(word). A word that has no row, as from a later
 * release, gives a value that equals no member, and has no name. */
#define NAMED_ENUM(type, ROWS)                                                                     \
    enum type {                                                                                    \
        ROWS(ENUM_MEMBER)                                                                          \
    };                                                                                             \
    static inline char *type##_name(enum type member)                                              \
    {                                                                                              \
        static char *const words[] = {ROWS(ENUM_WORD)};                                            \
        return (size_t)member < COUNT(words) ? words[member] : NULL;                               \
    }                                                                                              \
    static inline enum type type##_of(const char *word)                                            \
    {                                                                                              \
        enum type member = 0;                                                                      \
        while (type##_name(member) && strcmp(type##_name(member), word) != 0)                      \
            member++;                                                                              \
        return member;                                                                             \
    }

/* What a report concludes. */
#define VERDICTS(ROW)                                                                              \
    ROW(VERDICT_UNKNOWN, "unknown")                                                                \
    ROW(VERDICT_CORRUPTION, "corruption")                                                          \
    ROW(VERDICT_NONDETERMINISTIC, "nondeterministic")                                              \
    ROW(VERDICT_MISSED_INPUT, "missed_input")                                                      \
    ROW(VERDICT_TAMPERING, "tampering")
NAMED_ENUM(verdict, VERDICTS)

/* What raised the doubt. */
#define TRIGGERS(ROW)                                                                              \
    ROW(TRIGGER_CONFLICT, "conflict")                                                              \
    ROW(TRIGGER_CORRUPTION, "corruption")                                                          \
    ROW(TRIGGER_AUDIT, "audit")                                                                    \
    ROW(TRIGGER_VERIFY, "verify")                                                                  \
    ROW(TRIGGER_DEVELOPER, "developer")
NAMED_ENUM(trigger, TRIGGERS)

#define REPORT_STATES(ROW)                                                                         \
    ROW(REPORT_OPEN, "open")                                                                       \
    ROW(REPORT_RESOLVED, "resolved")
NAMED_ENUM(report_state, REPORT_STATES)

/* What a decision does. */
#define VERBS(ROW)                                                                                 \
    ROW(VERB_QUARANTINE, "quarantine")                                                             \
    ROW(VERB_RELEASE, "release")                                                                   \
    ROW(VERB_REVOKE, "revoke")                                                                     \
    ROW(VERB_AUDIT, "audit")                                                                       \
    ROW(VERB_REBUILD, "rebuild")                                                                   \
    ROW(VERB_RESOLVE, "resolve")                                                                   \
    ROW(VERB_REVOKE_ALL, "revoke_all")
NAMED_ENUM(verb, VERBS)

#define AUDIT_OUTCOMES(ROW)                                                                        \
    ROW(AUDIT_CONFIRMED, "confirmed")                                                              \
    ROW(AUDIT_DIFFERS, "differs")                                                                  \
    ROW(AUDIT_OTHER_KEY, "other_key")                                                              \
    ROW(AUDIT_INCONCLUSIVE, "inconclusive")
NAMED_ENUM(audit_outcome, AUDIT_OUTCOMES)

#define RESULT_KINDS(ROW)                                                                          \
    ROW(KIND_MANIFEST, "manifest")                                                                 \
    ROW(KIND_STEP, "step")                                                                         \
    ROW(KIND_POINTER, "pointer")                                                                   \
    ROW(KIND_ACTION, "action") /* Not one of the client's entries. */
NAMED_ENUM(result_kind, RESULT_KINDS)

/* Who made a result. The store keeps these numbers, as Record.source. */
#define MAKERS(ROW)                                                                                \
    ROW(MADE_BY_CLIENT, "client")                                                                  \
    ROW(MADE_BY_WORKER, "worker")                                                                  \
    ROW(MADE_BY_UPSTREAM, "upstream")                                                              \
    ROW(MADE_BY_REBUILD, "rebuild")
NAMED_ENUM(maker, MAKERS)

/* Where a write went. */
#define PLACEMENTS(ROW)                                                                            \
    ROW(PLACED_SHARED, "shared")                                                                   \
    ROW(PLACED_OWN, "own")     /* In its writer's own scope. */                                    \
    ROW(PLACED_SAME, "same")   /* Nowhere: that result was there already. */                       \
    ROW(PLACED_RIVAL, "rival") /* Nowhere: another result was there. */
NAMED_ENUM(placement, PLACEMENTS)

/* What a look-up would do with a result now. */
#define RESULT_STATES(ROW)                                                                         \
    ROW(STATE_SERVED, "served")                                                                    \
    ROW(STATE_QUARANTINED, "quarantined")                                                          \
    ROW(STATE_REVOKED, "revoked")                                                                  \
    ROW(STATE_EVICTED, "evicted")                                                                  \
    ROW(STATE_UNSERVED, "unserved")
NAMED_ENUM(result_state, RESULT_STATES)

/* The contributor whose own result this is, or "" if it is everyone's. */
static inline const char *write_owner(const Cubby__Write *write)
{
    return placement_of(write->placed) == PLACED_OWN ? write->writer : "";
}
