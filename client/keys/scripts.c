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

bool scripts_ran(const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (is_script(*access))
            return true;
    return false;
}

static bool is_sourced(const struct access *access)
{
    AUTO(arena) arena = {0};
    return access->by_shell && access_reads_file(access) && !access->ambient &&
           !(access->how & ACCESS_EXECUTE) &&
           program_inspect(&arena, access->path).kind != PROGRAM_ELF;
}

/* Without indentation. Comments stay, since `#define` in a here-document looks like one. */
static struct strings read_lines(struct arena *arena, const char *path)
{
    AUTO(buf) text = {0};
    struct strings code = {0};
    (void)!file_read(path, &text, NULL);
    struct strings lines = strings_split(arena, buf_text(&text), '\n');
    EACH (line, &lines) {
        const char *start = *line + strspn(*line, " \t");
        if (*start)
            strings_push(arena, &code, start);
    }
    return code;
}

static bool any_line(const struct trace *trace, bool (*test)(const char *line))
{
    EACH (access, &trace->accesses) {
        AUTO(arena) arena = {0};
        if (!is_script(*access) && !is_sourced(*access))
            continue;
        struct strings lines = read_lines(&arena, (*access)->path);
        EACH (line, &lines)
            if (test(*line))
                return true;
    }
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

static bool asks_the_moment(const char *line)
{
    return bytes_contain_any(bytes_of(line),
                             LIST("$$", "RANDOM", "EPOCHSECONDS", "EPOCHREALTIME", "HOSTNAME", ")T",
                                  " -nt ", " -ot ", " -ef ", " -newer", " -mmin ", " -mtime "));
}

bool scripts_ask_the_moment(const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (((*access)->how & ACCESS_EXECUTE) &&
            text_matches(path_base((*access)->path),
                         LIST("date", "hostname", "uuidgen", "whoami", "shuf", "stat", "du")))
            return true;
    return any_line(trace, asks_the_moment);
}

static bool tests_size(const char *line)
{
    return strstr(line, " -s ") && (strchr(line, '[') || has_any_word(line, LIST("test")));
}

void scripts_add_tested_files(struct trace *trace)
{
    if (!any_line(trace, tests_size))
        return;
    EACH (item, &trace->accesses) {
        struct access *access = *item;
        if (access->by_shell && !(access->how & (ACCESS_READ | ACCESS_CHANGE))) {
            trace_add(trace, access->path, ACCESS_READ);
            access->by_shell = false; /* Its text was not run. */
        }
    }
}

/* A wrapper may be a link with a compiler's name, so the name that counts is the real one. */
static const char *real_name(struct arena *arena, const char *path)
{
    const char *real = file_real_path(arena, path);
    return real ? path_base(real) : "";
}

static bool is_simple_tool(const char *name)
{
    return call_is_cache(name) || program_is_shell(name) ||
           text_matches(name, LIST("env", "dirname", "basename", "readlink", "realpath", "cat",
                                   "sed", "grep", "cut", "tr", "*gcc", "*gcc-*", "*g++", "*g++-*",
                                   "cc", "*-cc", "c++", "*-c++", "*clang*", "nvcc", "hipcc*"));
}

bool scripts_are_simple(const struct trace *trace)
{
    AUTO(arena) arena = {0};
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        if ((access->how & ACCESS_EXECUTE) &&
            !(is_script(access) ? is_shell_script(access->path)
                                : is_simple_tool(real_name(&arena, access->path))))
            return false;
    }
    return true;
}

/* Any other program that a script starts may have variables of its own. */
static bool has_known_variables(const char *name)
{
    return is_simple_tool(name) ||
           text_matches(name, LIST("cc1*", "as", "*-as", "ld", "*-ld", "ld.*", "*-ld.*", "lld",
                                   "collect2", "lto*", "llvm-*", "llc", "opt", "cicc", "cudafe++",
                                   "ptxas", "fatbinary", "nvlink", "*objcopy", "*strip")) ||
           text_matches(name, LIST("cp", "mv", "rm", "ln", "mkdir", "mktemp", "touch", "chmod",
                                   "cmp", "tee", "nice", "ionice", "uname", "expr", "head", "tail",
                                   "sort", "wc", "true", "echo", "printf"));
}

/* What a script sources from its temporary folder is in no trace. */
static bool sources_a_file(const char *line)
{
    for (const char *at = line; (at = strstr(at, ". ")); at++)
        if (at == line || strchr(" \t;&|(", at[-1]))
            return true;
    return has_any_word(line, LIST("source"));
}

static bool may_reach_other_variables(const char *line)
{
    if (bytes_contain_any(bytes_of(line), LIST("${!", "$((")))
        return true;
    return *line != '#' &&
           (has_any_word(line, LIST("eval", "env", "printenv", "declare", "compgen", "let", "sh",
                                    "bash", "dash", "SHELL", "BASH")) ||
            sources_a_file(line) || strstr(line, "((") ||
            (strstr(line, " -v ") && strchr(line, '[')));
}

static void add_named_variables(struct arena *arena, const char *line, struct needs *needs)
{
    if (may_reach_other_variables(line))
        needs_add(arena, needs, (struct need){.kind = NEED_ENVIRONMENT});
    if (strchr(line, '~') || has_any_word(line, LIST("cd")))
        needs_add(arena, needs, (struct need){NEED_VARIABLE, "HOME", 0});
    for (const char *at = line; (at = strchr(at, '$'));) {
        const char *name = at + 1 + strspn(at + 1, "{#");
        for (at = name; text_is_word_char(*at);)
            at++;
        if (at > name && !isdigit((unsigned char)*name))
            needs_add(
                arena, needs,
                (struct need){NEED_VARIABLE, arena_copy(arena, name, (size_t)(at - name)), 0});
    }
}

void scripts_add_needs(struct arena *arena, const struct trace *trace, struct needs *needs)
{
    if (!scripts_ran(trace))
        return;
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        if (is_script(access) ? is_shell_script(access->path) : is_sourced(access)) {
            struct strings lines = read_lines(arena, access->path);
            EACH (line, &lines)
                add_named_variables(arena, *line, needs);
        } else if (is_script(access) || ((access->how & ACCESS_EXECUTE) &&
                                         !has_known_variables(real_name(arena, access->path)))) {
            needs_add(arena, needs, (struct need){.kind = NEED_ENVIRONMENT});
        }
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
    struct strings lines = read_lines(&arena, script);
    while (lines.count && *lines.items[lines.count - 1] == '#')
        lines.count--;
    if (!lines.count || !is_shell_script(script))
        return false;
    const char *last = lines.items[--lines.count];
    EACH (access, &trace->accesses)
        if (is_sourced(*access)) {
            struct strings sourced = read_lines(&arena, (*access)->path);
            strings_append(&arena, &lines, &sourced);
        }
    EACH (line, &lines)
        if (**line != '#' && may_use_arguments(*line))
            return false;
    return strstr(last, "\"$@\"") && !text_matches(last, LIST("exec *", "time *")) &&
           !strpbrk(last, "|;&<>`()!");
}
