#include "client/drivers/cc_options.h"

#include "client/drivers/arguments.h"
#include "client/drivers/portable_options.h"
#include "common/text.h"

#include <string.h>

enum option_role {
    KEYED,
    UNLISTED,
    PRECOMPILED,
    PART,       /* Its value is a file or folder of the toolchain. */
    BACK_END,   /* Its value is an option for LLVM. */
    USER_DIR,   /* -I */
    SYSTEM_DIR, /* Searched after those. */
    OTHER_DIR,
    BUILT_IN, /* Moves gcc's own folders. */
    SEARCH,
    MACRO,
    OUTPUT,
    DEPFILE,
    NAMING,
    STYLE,
    DIRECTORY,  /* Debug information has it in place of the directory. */
    DEBUG_FILE, /* Debug information names the file. */
    MAP,
};

enum {
    VALUE = 1 << 0,    /* If nothing follows the name, the next argument is its value. */
    NO_PASS = 1 << 1,  /* Left out when only preprocessing. */
    DEBUG = 1 << 2,    /* BIND_DEBUG */
    VERBATIM = 1 << 3, /* BIND_VERBATIM */
    TIMES = 1 << 4,    /* BIND_TIMES and BIND_SOURCE_TIME */
    MACROS = 1 << 5,   /* A map that applies to __FILE__. */
    SYMBOLS = 1 << 6,  /* A map that applies to debug information. */
    ASSEMBLER = 1 << 7,
    BITCODE = 1 << 8, /* See bitcode_binds(). */
};

/* The first rule that fits counts. A name that ends in '*' is a prefix. An option
 * without a rule is keyed, and binds every path unless portable_options.c lists it. */
static const struct rule {
    const char *name;
    enum option_role role;
    unsigned traits;
} rules[] = {
    {"-o", OUTPUT, VALUE | NO_PASS},
    {"--output-pch*", OUTPUT, VALUE | NO_PASS | VERBATIM},
    {"-dumpdir", NAMING, VALUE | NO_PASS},
    {"-dumpbase", NAMING, VALUE | NO_PASS},
    {"-dumpbase-ext", NAMING, VALUE | NO_PASS},
    {"-auxbase", NAMING, VALUE | NO_PASS},
    {"-auxbase-strip", NAMING, VALUE | NO_PASS},
    {"-stack-usage-file", KEYED, VALUE | NO_PASS},
    {"-MD", DEPFILE, VALUE},
    {"-MMD", DEPFILE, VALUE},
    {"-MF*", DEPFILE, VALUE},
    {"-dependency-file", DEPFILE, VALUE},
    {"-MT*", NAMING, VALUE},
    {"-MQ*", NAMING, VALUE},
    {"-MP", NAMING, 0},
    {"-sys-header-deps", NAMING, 0},

    {"-I*", USER_DIR, VALUE},
    {"-isystem*", SYSTEM_DIR, VALUE},
    {"-internal-isystem", SYSTEM_DIR, VALUE},
    {"-internal-externc-isystem", SYSTEM_DIR, VALUE},
    {"-cxx-isystem", SYSTEM_DIR, VALUE},
    {"-c-isystem", SYSTEM_DIR, VALUE},
    {"-iprefix", BUILT_IN, VALUE},
    {"-isysroot", BUILT_IN, VALUE},
    {"-imultiarch", BUILT_IN, VALUE},
    {"-imultilib", BUILT_IN, VALUE},
    {"-nostdinc*", BUILT_IN, 0},
    {"-iquote*", OTHER_DIR, VALUE},
    {"-idirafter*", OTHER_DIR, VALUE},
    {"-include", SEARCH, VALUE},
    {"-imacros", SEARCH, VALUE},
    {"-D*", MACRO, VALUE},
    {"-U*", MACRO, VALUE},

    {"-fdiagnostics-color*", STYLE, 0},
    {"-fno-diagnostics-color", STYLE, 0},
    {"-fdiagnostics-urls*", STYLE, 0},
    {"-fcolor-diagnostics", STYLE, 0},
    {"-fno-color-diagnostics", STYLE, 0},

    {"-fdebug-compilation-dir*", DIRECTORY, VALUE},
    {"-fcoverage-compilation-dir*", NAMING, VALUE},
    {"-ffile-prefix-map=*", MAP, MACROS | SYMBOLS},
    {"-fmacro-prefix-map=*", MAP, MACROS},
    {"-fdebug-prefix-map=*", MAP, SYMBOLS},
    {"--debug-prefix-map*", MAP, VALUE | ASSEMBLER},
    {"-fcoverage-prefix-map=*", MAP, 0},
    {"-fprofile-prefix-map=*", MAP, 0},

    {"-g", KEYED, DEBUG},
    {"-g1", KEYED, DEBUG},
    {"-g2", KEYED, DEBUG},
    {"-g3", KEYED, DEBUG},
    {"-ggdb*", KEYED, DEBUG},
    {"-gdwarf*", KEYED, DEBUG},
    {"--gdwarf*", KEYED, DEBUG},
    {"-debug-info-kind=*", KEYED, DEBUG},
    {"-gsplit-dwarf", KEYED, DEBUG},
    {"-split-dwarf-file", DEBUG_FILE, VALUE | NO_PASS | DEBUG},
    {"-split-dwarf-output", DEBUG_FILE, VALUE | NO_PASS | DEBUG},
    {"-emit-pch", KEYED, NO_PASS | VERBATIM | TIMES},
    {"-include-pch", PRECOMPILED, VALUE | VERBATIM},
    {"-emit-module*", KEYED, NO_PASS | VERBATIM | TIMES},
    {"-emit-llvm-bc", KEYED, NO_PASS | BITCODE},
    {"-emit-llvm-uselists", KEYED, NO_PASS | BITCODE},
    {"-flto=*", KEYED, BITCODE},
    {"-flto-unit", KEYED, BITCODE},
    {"-emit-llvm*", KEYED, NO_PASS | VERBATIM},
    {"-fdeps-*", KEYED, NO_PASS | VERBATIM},
    {"-fdiagnostics-format*", KEYED, NO_PASS | VERBATIM},
    {"-H", KEYED, NO_PASS | VERBATIM},
    {"-emit-obj", KEYED, NO_PASS},
    {"-S", KEYED, NO_PASS},
    {"-fsyntax-only", KEYED, NO_PASS},
    {"-P", KEYED, NO_PASS | VERBATIM},
    {"-dM", KEYED, NO_PASS | VERBATIM},
    {"-fdirectives-only", KEYED, NO_PASS | VERBATIM},
    {"-cuid=*", KEYED, NO_PASS},
    {"-fcuda-include-gpubinary", KEYED, VALUE | NO_PASS},
    {"-fembed-offload-object=*", KEYED, NO_PASS},
    {"-serialize-diagnostic-file", KEYED, VALUE | NO_PASS | VERBATIM},
    {"-aux-info", KEYED, VALUE | NO_PASS | VERBATIM},
    {"-resource-dir", PART, VALUE},
    {"-mlink-builtin-bitcode", PART, VALUE},
    {"-mllvm", BACK_END, VALUE},
    {"-target-feature", KEYED, VALUE},
    {"-aux-target-feature", KEYED, VALUE},
    {"-main-file-name", KEYED, VALUE},
    {"-dwarf-debug-flags", KEYED, VALUE | VERBATIM},
};

struct option {
    const struct rule *rule;
    const char *word;
    const char *value; /* The next argument, or the rest of this one. */
    bool separate;
};

static bool next_option(const struct strings *line, size_t *position, struct option *option)
{
    static const struct rule unlisted = {"", UNLISTED, 0};
    if (*position >= line->count)
        return false;
    const char *word = line->items[(*position)++];
    *option = (struct option){&unlisted, word, word, false};
    for (const struct rule *rule = rules; word[0] == '-' && rule < rules + COUNT(rules); rule++) {
        if (!text_matches(word, LIST(rule->name)))
            continue;
        const char *rest = word + strcspn(rule->name, "*");
        rest += *rest == '=' && strlen(rule->name) > strlen("-MF*");
        option->rule = rule;
        option->separate = (rule->traits & VALUE) && !*rest && *position < line->count;
        option->value = option->separate ? line->items[(*position)++] : rest;
        break;
    }
    return true;
}

static void push_option(struct arena *arena, struct strings *list, const struct option *option)
{
    strings_push(arena, list, option->word);
    if (option->separate)
        strings_push(arena, list, option->value);
}

static void add_map(struct arena *arena, struct step *step, const struct option *option)
{
    /* Compilers differ on which of several equals signs divides the two. */
    const char *equals = strchr(option->value, '=');
    if (!equals || strchr(equals + 1, '=')) {
        push_option(arena, &step->options.keyed, option);
        step_bind(step, BIND_VERBATIM, option->word);
        return;
    }
    unsigned traits = option->rule->traits;
    PUSH(arena, &step->options.maps,
         (struct prefix_map){
             arena_copy(arena, option->value, (size_t)(equals - option->value)), equals + 1,
             (traits & MACROS ? MAP_MACRO : 0U) | (traits & SYMBOLS ? MAP_DEBUG : 0U) |
                 (traits & ASSEMBLER ? MAP_ASSEMBLER : 0U)});
}

static struct strings *list_for(struct step *step, enum option_role role)
{
    switch (role) {
    case OUTPUT:
    case DEPFILE:
    case NAMING:
        return &step->options.naming;
    case STYLE:
        return &step->options.styling;
    default:
        return &step->options.keyed;
    }
}

static void add_search(struct arena *arena, struct step *step, const struct option *option)
{
    size_t length =
        option->separate ? strlen(option->word) : (size_t)(option->value - option->word);
    strings_push(arena, &step->options.search, arena_copy(arena, option->word, length));
    if (*option->value)
        strings_push(arena, &step->options.search, option->value);
}

static unsigned binds_of(const struct option *option)
{
    unsigned traits = option->rule->traits;
    if ((option->rule->role == UNLISTED && !portable_cc_option(option->word)) ||
        (option->rule->role == BACK_END && !portable_llvm_option(option->value)))
        return BIND_VERBATIM;
    return (traits & DEBUG ? BIND_DEBUG : 0U) | (traits & VERBATIM ? BIND_VERBATIM : 0U) |
           (traits & TIMES ? BIND_TIMES | BIND_SOURCE_TIME : 0U) |
           (option->rule->role == PRECOMPILED ? BIND_TIMES : 0U);
}

static bool is_clang(const struct strings *line)
{
    return line->count > 1 && text_equal(line->items[1], "-cc1");
}

/* clang's bitcode has the source's name as it was given, and offsets that follow the length of each
 * __FILE__. A generated source's name is random. gcc's link-time code has the directory too,
 * whatever the maps say. */
static unsigned bitcode_binds(const struct plan *plan, const struct strings *line)
{
    return is_clang(line) && strings_have(line, plan->roots.source) ? BIND_NAMES | BIND_MACRO
                                                                    : BIND_VERBATIM;
}

/* gcc forgets the options for debug information that precede -g0. Returns the position after the
 * last one, or 0. */
static size_t debug_reset(const struct strings *line)
{
    size_t position = 1, reset = 0;
    for (struct option option; next_option(line, &position, &option);)
        if (text_equal(option.word, "-g0"))
            reset = position;
    return reset;
}

void cc_options_note_plugin(struct step *step, const struct strings *words)
{
    EACH (word, words)
        if (bytes_contain_any(bytes_of(*word), LIST("-fplugin=", "-fpass-plugin=")) ||
            text_matches(*word, LIST("-load", "-load=*", "--load=*", "-load-pass-plugin*")))
            step->traits.foreign_code = "the compiler loads a plugin";
}

const char *cc_options_sort(struct planner *planner, struct step *step, const struct strings *line)
{
    struct arena *arena = planner->arena;
    const char *output = NULL;
    size_t position = 1, reset = debug_reset(line);
    for (struct option option; next_option(line, &position, &option);) {
        enum option_role role = option.rule->role;
        step_bind(step, binds_of(&option) & (position < reset ? ~(unsigned)BIND_DEBUG : ~0U),
                  role == BACK_END                               ? option.value
                  : text_starts(option.word, "-debug-info-kind") ? "-g"
                                                                 : option.word);
        if (option.rule->traits & BITCODE)
            step_bind(step, bitcode_binds(&planner->plan, line), option.word);
        if (role == OUTPUT && !(output && text_equal(option.word, "-o") &&
                                plan_in_scratch(&planner->plan, option.value)))
            output = option.value;
        if (role == DEPFILE)
            step->depfile = option.value;
        if (role == PRECOMPILED)
            step->precompiled = option.value;
        if (role == PART) {
            strings_push(arena, &step->options.parts, option.value);
            add_search(arena, step, &option);
        }
        if (role == DEBUG_FILE)
            strings_push(arena, &step->options.debug_files, option.value);

        if (role == MACRO)
            strings_push(arena, &step->options.macros,
                         arena_printf(arena, "%.2s%s", option.word, option.value));
        else if (role >= USER_DIR && role <= SEARCH)
            add_search(arena, step, &option);
        else if (role == DIRECTORY)
            step->options.debug_directory = *option.value ? option.value : NULL;
        else if (role == MAP)
            add_map(arena, step, &option);
        else
            push_option(arena, list_for(step, role), &option);
    }
    cc_options_note_plugin(step, line);
    const char *target = arguments_value(line, LIST("-triple"));
    if (target && !portable_target(target))
        step_bind(step, BIND_VERBATIM, target);
    step->traits.spells_types |= is_clang(line);
    /* No map reaches the path in the name of a conversion to such a type. Only the search of the
     * output finds it, and that cannot see into compressed sections. */
    if (step->traits.spells_types && (step->binds & BIND_DEBUG) &&
        arguments_find(line, LIST("*-compress-debug-sections*")))
        step_bind(step, BIND_NAMES, "-gz");
    return output;
}

struct pass *cc_options_add_pass(struct planner *planner, struct step *step,
                                 const struct strings *line, const char *const *extra)
{
    struct arena *arena = planner->arena;
    const char *text = plan_scratch_path(
        &planner->plan, arena_printf(arena, "pass%zu.i", planner->plan.passes.count));
    const char *depfile = step->depfile ? arena_printf(arena, "%s.d", text) : NULL;
    struct command command = {line->items[0], strings_from(arena, LIST(line->items[0])),
                              step->command.env};
    size_t position = 1;
    for (struct option option; next_option(line, &position, &option);) {
        if (option.rule->role == DEPFILE)
            option =
                (struct option){option.rule, option.separate ? option.word : "-MF", depfile, true};
        if (!(option.rule->traits & NO_PASS))
            push_option(arena, &command.argv, &option);
    }
    struct strings last = strings_from(arena, LIST("-E", "-w", "-o", text)),
                   more = strings_from(arena, extra);
    strings_append(arena, &command.argv, &more);
    strings_append(arena, &command.argv, &last);

    step->pass = plan_add_pass(arena, &planner->plan, &command, text);
    step->pass->depfile = depfile;
    step->pass->for_key_only = step->pass->may_hook = true;
    return step->pass;
}

static void push_role(struct arena *arena, const struct strings *line, enum option_role role,
                      bool values_only, struct strings *out)
{
    size_t position = 1;
    for (struct option option; next_option(line, &position, &option);) {
        if (option.rule->role == role && values_only)
            strings_push(arena, out, option.value);
        else if (option.rule->role == role)
            push_option(arena, out, &option);
    }
}

static void push_variable(struct arena *arena, const struct strings *env, const char *name,
                          struct strings *out)
{
    const char *value = env_get(env, name);
    struct strings dirs = value ? strings_split(arena, value, ':') : (struct strings){0};
    strings_append(arena, out, &dirs);
}

struct strings cc_options_header_dirs(struct arena *arena, const struct strings *line,
                                      const struct strings *env, bool cxx)
{
    struct strings dirs = {0};
    push_role(arena, line, USER_DIR, true, &dirs);
    push_variable(arena, env, "CPATH", &dirs);
    push_role(arena, line, SYSTEM_DIR, true, &dirs);
    push_variable(arena, env, cxx ? "CPLUS_INCLUDE_PATH" : "C_INCLUDE_PATH", &dirs);
    push_role(arena, line, OTHER_DIR, true, &dirs);
    return dirs;
}

struct strings cc_options_for_search(struct arena *arena, const struct strings *line)
{
    struct strings options = {0};
    push_role(arena, line, BUILT_IN, false, &options);
    return options;
}
