#include "client/drivers/arguments.h"

#include "client/base/cause.h"
#include "client/drivers/words.h"
#include "client/observe/noise.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

enum {
    MOST_RESPONSE_FILES = 200
};

static bool takes_value(const char *option)
{
    return text_starts(option, "-") &&
           text_matches(
               option, LIST("-o", "-x", "-MF", "-MT", "-MQ", "-MJ", "-I", "-D", "-U", "-B", "-L",
                            "-include", "-imacros", "-isystem", "-iquote", "-idirafter",
                            "-include-pch", "-specs", "-aux-info", "-mllvm", "-Xclang", "-Xlinker",
                            "-Xassembler", "-Xpreprocessor", "-Xcompiler", "-Xptxas", "-Xcudafe",
                            "-Xcicc", "-Xfatbin", "-Xnvlink", "-Xcuda-ptxas", "-ccbin", "-optf",
                            "--options-file", "--output-file", "--pre-include", "--compiler-bindir",
                            "--compiler-options", "--ptxas-options", "--dependency-output",
                            "--dependency-target-name", "--config", "--serialize-diagnostics"));
}

static const struct {
    enum cause cause;
    const char *because;
    const char *const *options;
} refusals[] = {
    {CAUSE_NO_OBJECT, "makes no object",
     LIST("-E", "-M", "-MM", "--preprocess", "--generate-dependencies",
          "--generate-nonsystem-dependencies", "--analyze", "-###", "--dryrun", "-dryrun",
          "--version", "-dumpversion", "-dumpfullversion", "-dumpmachine", "-dumpspecs", "--help*",
          "-print-*", "--print-*", "-fdriver-only", "--short-version", "--cxxflags", "--ldflags")},
    {CAUSE_OPTION, "reports on this very run",
     LIST("-v", "--verbose", "-time", "--time", "-time=*", "--time=*", "-ftime-report*",
          "-ftime-trace*", "-fproc-stat-report*", "--hipcc-verbose=*")},
    {CAUSE_OPTION, "is carried out by the driver itself",
     LIST("-MJ*", "-gen-cdb-fragment-path", "-clean", "--clean-targets", "-run", "--run")},
    {CAUSE_OPTION, "keeps a cache of its own", LIST("-fmodules")},
    {CAUSE_STREAM, "stands for the standard input", LIST("-")},
};

/* These make a driver add to a file or report on its run. They are refused for every compiler,
 * since even nvcc's dry run starts the host compiler. */
static const char *const *const logging_variables =
    LIST("DEPENDENCIES_OUTPUT=*", "SUNPRO_DEPENDENCIES=*", "CC_PRINT_*", "CC_LOG_*");

const char *arguments_read_text(struct arena *arena, struct trace *trace, const char *path)
{
    AUTO(buf) text = {0};
    struct seen seen = seen_now(path);
    if (!seen_is_file(&seen) || path_classify(path) != PATH_ORDINARY)
        return NULL;
    if (!trace)
        return file_read(path, &text, NULL) ? arena_strdup(arena, buf_text(&text)) : NULL;
    path = path_tidy(arena, path);
    trace_add(trace, path, ACCESS_READ);
    return snapshot_read(trace->snapshot, snapshot_see(trace->snapshot, path), &text)
               ? arena_strdup(arena, buf_text(&text))
               : NULL;
}

static void expand_into(struct arena *arena, struct trace *trace, const struct strings *argv,
                        struct strings *out, int *budget)
{
    EACH (argument, argv) {
        const char *text = **argument == '@' && --*budget > 0
                               ? arguments_read_text(arena, trace, *argument + 1)
                               : NULL;
        struct strings words = words_of_response(arena, text ? text : "");
        if (text)
            expand_into(arena, trace, &words, out, budget);
        else
            strings_push(arena, out, *argument);
    }
}

struct strings arguments_expand(struct arena *arena, struct trace *trace,
                                const struct strings *argv)
{
    struct strings words = {0};
    int budget = MOST_RESPONSE_FILES;
    expand_into(arena, trace, argv, &words, &budget);
    return words;
}

static size_t after(const struct strings *words, size_t position)
{
    return position + (takes_value(words->items[position]) ? 2 : 1);
}

const char *arguments_source(const struct strings *words)
{
    const char *other = NULL;
    for (size_t i = 1; i < words->count; i = after(words, i)) {
        const char *word = words->items[i];
        struct seen seen = word[0] == '-' ? (struct seen){0} : seen_now(word);
        if (!seen_is_file(&seen))
            continue;
        if (text_matches(
                word, LIST("*.c", "*.cc", "*.cpp", "*.cxx", "*.C", "*.cu", "*.hip", "*.S", "*.s")))
            return word;
        other = word;
    }
    if (other || !arguments_find(words, LIST("-dlink", "--device-link")))
        return other;
    /* CMake lists the objects of a device link in a file. */
    const char *list = arguments_value(words, LIST("-optf", "--options-file"));
    return list && file_exists(list) ? list : NULL;
}

const char *arguments_value(const struct strings *words, const char *const *names)
{
    const char *value = NULL;
    for (size_t i = 1; i < words->count; i = after(words, i))
        for (const char *const *name = names; *name; name++) {
            const char *rest = text_after(words->items[i], *name);
            if (rest && *rest == '=')
                value = rest + 1;
            else if (rest && !*rest && i + 1 < words->count)
                value = words->items[i + 1];
        }
    return value;
}

const char *arguments_find(const struct strings *words, const char *const *patterns)
{
    for (size_t i = 1; i < words->count; i = after(words, i))
        if (text_matches(words->items[i], patterns))
            return words->items[i];
    return NULL;
}

struct strings arguments_replace(struct arena *arena, const struct strings *words,
                                 const char *pattern, const char *option)
{
    struct strings copy = {0};
    strings_append(arena, &copy, words);
    for (size_t i = 1; i < copy.count; i = after(&copy, i))
        if (text_matches(copy.items[i], LIST(pattern)))
            copy.items[i] = option;
    return copy;
}

bool arguments_admit(const struct strings *words, struct error *err)
{
    for (size_t i = 0; i < COUNT(refusals); i++) {
        const char *option = arguments_find(words, refusals[i].options);
        if (option)
            return DECLINE(err, refusals[i].cause, "'%s' %s", option, refusals[i].because);
    }
    return true;
}

static bool check_streams(const struct strings *words, struct error *err)
{
    EACH (word, words) {
        const char *path = *word + (**word == '@');
        if (text_matches(*word,
                         LIST("--output-file=*", "--dependency-output=*", "--pre-include=*")))
            path = strchr(*word, '=') + 1;
        if (path_classify(path) == PATH_STREAM ||
            text_matches(path, LIST("/dev/null", "/dev/stdout")))
            return DECLINE(err, CAUSE_STREAM, "%s is a stream, not a file", path);
    }
    if (text_equal(arguments_value(words, LIST("-o", "--output-file")), "-") ||
        text_equal(arguments_value(words, LIST("-MF", "--dependency-output")), "-") ||
        arguments_find(words, LIST("-o-")))
        return DECLINE(err, CAUSE_STREAM, "an output goes to the standard output");
    return true;
}

bool arguments_screen(const struct strings *words, const struct strings *env, struct error *err)
{
    if (!arguments_admit(words, err))
        return false;
    if (!arguments_find(words, LIST("-c", "-S", "--compile", "-dc", "--device-c", "-dw",
                                    "--device-w", "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin",
                                    "--fatbin", "-ltoir", "--ltoir", "-optix-ir", "--optix-ir",
                                    "--genco", "--cuda-device-only", "--offload-device-only",
                                    "--precompile", "-dlink", "--device-link", "-fsyntax-only")) &&
        !text_ends(arguments_value(words, LIST("-x")) ? arguments_value(words, LIST("-x")) : "",
                   "-header"))
        return DECLINE(err, CAUSE_LINK, "the command links");
    EACH (assignment, env)
        if (text_matches(*assignment, logging_variables))
            return DECLINE(err, CAUSE_OPTION, "the variable %.*s asks for a log of each run",
                           (int)strcspn(*assignment, "="), *assignment);
    return check_streams(words, err);
}

const char *arguments_suffix(const struct strings *words, const char *source)
{
    const char *name = path_base(words->items[0]), *language = arguments_value(words, LIST("-x"));
    const char *own = source ? strrchr(path_base(source), '.') : NULL;
    if (language && text_matches(language, LIST("cu", "cuda", "hip")))
        return text_equal(language, "hip") ? ".hip" : ".cu";
    if (own && text_matches(own, LIST(".c", ".cu", ".hip", ".cpp")))
        return own;
    if (strstr(name, "nvcc"))
        return ".cu";
    if (strstr(name, "hipcc") || arguments_find(words, LIST("--offload-arch=gfx*")))
        return ".hip";
    return own || strstr(name, "++") || text_equal(language, "c++") ||
                   arguments_find(words, LIST("-std=c++*", "-std=gnu++*"))
               ? ".cpp"
               : ".c";
}

struct strings arguments_without_files(struct arena *arena, const struct strings *words,
                                       const char **source)
{
    const char *existing = *source;
    struct strings kept = strings_from(arena, LIST(words->items[0]));
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        bool a_source = word[0] != '-' &&
                        text_matches(word, LIST("*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.hip"));
        if (text_matches(word,
                         LIST("-o", "-MF", "-MT", "-MQ", "--dependency-output", "--output-file")))
            i++;
        else if (a_source || word == existing)
            *source = word;
        else if (!text_matches(word, LIST("-c", "-MD", "-MMD", "-MP",
                                          "--generate-dependencies-with-compile")))
            strings_push(arena, &kept, word);
    }
    return kept;
}

bool arguments_choose_output(const struct strings *words)
{
    return arguments_find(words, LIST("-S", "-dc", "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin",
                                      "--fatbin", "--genco"));
}

bool arguments_need_toolkit_to_link(const struct strings *words, const char *suffix)
{
    return text_equal(suffix, ".cu") &&
           !arguments_find(words,
                           LIST("-S", "-dc", "*ptx", "*cubin", "*fatbin", "-x", "-dlto", "*lto_*"));
}
