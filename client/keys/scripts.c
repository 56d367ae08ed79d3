#include "client/keys/scripts.h"

#include "client/call.h"
#include "client/keys/tool.h"
#include "client/observe/program.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>

static bool is_script(const struct access *access)
{
    return (access->how & ACCESS_EXECUTE) && !tool_is_binary(access) &&
           !text_starts(path_base(access->path), "hipcc");
}

static bool is_shell_script(const char *path)
{
    AUTO(arena) arena = {0};
    struct program program = program_inspect(&arena, path);
    return program.kind == PROGRAM_SCRIPT && text_ends(program.first_line, "sh");
}

static bool executed(const struct trace *trace, const char *const *names)
{
    EACH (access, &trace->accesses)
        if (((*access)->how & ACCESS_EXECUTE) && text_matches(path_base((*access)->path), names))
            return true;
    return false;
}

bool scripts_ran(const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (is_script(*access))
            return true;
    return false;
}

/* A shell may have taken its commands from any text that is no source file. */
static bool read_if_sourced(const struct access *access, struct buf *text)
{
    return access_reads_file(access) && !access->ambient && !(access->how & ACCESS_EXECUTE) &&
           !text_matches(access->path,
                         LIST("*/include/*", "*.h", "*.hh", "*.h[px][px]", "*.cuh", "*.[cCsS]",
                              "*.cc", "*.c[px][px]", "*.cu", "*.hip", "*.so", "*.so.*", "*.bc")) &&
           file_read(access->path, text, NULL) && strlen(buf_text(text)) == text->size;
}

static bool has_any(const char *text, const char *const *pieces)
{
    for (; *pieces; pieces++)
        if (strstr(text, *pieces))
            return true;
    return false;
}

static bool has_any_word(const char *text, const char *const *words)
{
    for (; *words; words++)
        for (const char *at = text; (at = strstr(at, *words)); at++)
            if ((at == text || (!text_is_word_char(at[-1]) && !strchr("-.", at[-1]))) &&
                !text_is_word_char(at[strlen(*words)]))
                return true;
    return false;
}

static bool asks_the_moment(const char *text)
{
    return has_any(text, LIST("$$", ")T", " -nt ", " -ot ", " -ef ", "[ -s ", "! -s ", "test -s ",
                              "&& -s ", "|| -s ", "-a -s ", "-o -s ")) ||
           (strchr(text, '$') && has_any_word(text, LIST("RANDOM", "SRANDOM", "EPOCHSECONDS",
                                                         "EPOCHREALTIME", "HOSTNAME")));
}

bool scripts_ask_the_moment(const struct trace *trace)
{
    if (executed(trace, LIST("date", "hostname", "uuidgen", "whoami", "shuf", "stat")))
        return true;
    if (!scripts_ran(trace) && !executed(trace, LIST("sh", "bash", "dash")))
        return false;
    EACH (access, &trace->accesses) {
        AUTO(buf) text = {0};
        if ((is_script(*access) ? file_read((*access)->path, &text, NULL)
                                : read_if_sourced(*access, &text)) &&
            asks_the_moment(buf_text(&text)))
            return true;
    }
    return false;
}

static bool is_simple_tool(const char *name)
{
    return call_is_cache(name) ||
           text_matches(name, LIST("sh", "bash", "dash", "env", "dirname", "basename", "readlink",
                                   "realpath", "cat", "sed", "grep", "cut", "tr", "*gcc", "*gcc-*",
                                   "*++", "*++-*", "cc", "*-cc", "*clang*", "nvcc", "hipcc*"));
}

bool scripts_are_simple(const struct trace *trace)
{
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        if ((access->how & ACCESS_EXECUTE) &&
            !(is_script(access) ? is_shell_script(access->path)
                                : is_simple_tool(path_base(access->path))))
            return false;
    }
    return true;
}

/* Any other program that a script starts may have variables of its own. */
static bool has_known_variables(const char *name)
{
    return is_simple_tool(name) ||
           text_matches(name, LIST("cc1*", "as", "*-as", "ld", "*-ld", "ld.*", "lld", "collect2",
                                   "lto*", "llvm-*", "llc", "opt", "cicc", "ptxas", "fatbinary",
                                   "nvlink", "*objcopy", "*strip", "cp", "mv", "rm", "ln", "mkdir",
                                   "mktemp", "touch", "chmod", "cmp", "tee", "nice", "ionice"));
}

static bool may_reach_other_variables(const char *body)
{
    return has_any_word(body, LIST("eval", "env", "printenv", "source", "declare", "compgen", "sh",
                                   "bash", "dash", "SHELL", "BASH")) ||
           has_any(body, LIST("${!", "$((", "\n. ", " . ", "\t. ", ";. ", "(. "));
}

static bool add_named_variables(struct arena *arena, const char *script, struct needs *needs)
{
    AUTO(buf) text = {0};
    if (!is_shell_script(script) || !file_read(script, &text, NULL))
        return false;
    const char *body = strchrnul(text.data, '\n');
    if (may_reach_other_variables(body))
        return false;
    if (strchr(body, '~') || has_any_word(body, LIST("cd")))
        needs_add(arena, needs, (struct need){NEED_VARIABLE, "HOME", 0});
    for (const char *at = body; (at = strchr(at, '$'));) {
        const char *name = at + 1 + strspn(at + 1, "{#");
        for (at = name; text_is_word_char(*at);)
            at++;
        if (at > name && !isdigit((unsigned char)*name))
            needs_add(
                arena, needs,
                (struct need){NEED_VARIABLE, arena_copy(arena, name, (size_t)(at - name)), 0});
    }
    return true;
}

void scripts_add_needs(struct arena *arena, const struct trace *trace, struct needs *needs)
{
    if (!scripts_ran(trace))
        return;
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        if ((access->how & ACCESS_EXECUTE) &&
            !(is_script(access) ? add_named_variables(arena, access->path, needs)
                                : has_known_variables(path_base(access->path))))
            needs_add(arena, needs, (struct need){.kind = NEED_ENVIRONMENT});
    }
}

static bool may_use_arguments(const char *text)
{
    for (const char *at = text; (at = strchr(at, '$')); at++) {
        char name = at[1 + strspn(at + 1, "{!")];
        if (name && strchr("@*123456789", name))
            return true;
    }
    return has_any_word(text, LIST("trap", "getopts", "BASH_ARGV")) ||
           (has_any_word(text, LIST("for")) && !has_any_word(text, LIST("in")));
}

bool scripts_end_with_arguments(const struct trace *trace, const char *script)
{
    AUTO(arena) arena = {0};
    AUTO(buf) text = {0};
    if (!is_shell_script(script) || !file_read(script, &text, NULL))
        return false;
    struct strings lines = strings_split(&arena, text.data, '\n');
    const char *last = "";
    EACH (line, &lines) {
        const char *start = *line + strspn(*line, " \t");
        if (!*start || *start == '#')
            continue;
        if (may_use_arguments(last))
            return false;
        last = start;
    }
    EACH (access, &trace->accesses) {
        AUTO(buf) sourced = {0};
        if (read_if_sourced(*access, &sourced) && may_use_arguments(buf_text(&sourced)))
            return false;
    }
    return strstr(last, "\"$@\"") && !text_starts(last, "exec") && !strpbrk(last, "|;&<>`()!");
}
