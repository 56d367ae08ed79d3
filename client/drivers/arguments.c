#include "client/drivers/arguments.h"

#include "client/drivers/words.h"
#include "client/observe/noise.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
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
          "--generate-nonsystem-dependencies", "-fsyntax-only", "--analyze", "-###", "--dryrun",
          "-dryrun", "--version", "-dumpversion", "-dumpfullversion", "-dumpmachine", "-dumpspecs",
          "--help*", "-print-*", "--print-*", "-fdriver-only", "--short-version", "--cxxflags",
          "--ldflags")},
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

const char *arguments_read_text(struct build *build, const char *path)
{
    AUTO(buf) text = {0};
    struct seen seen = seen_now(path);
    if (!seen_is_file(&seen) || path_classify(path) != PATH_ORDINARY)
        return NULL;
    if (!build->planning)
        return file_read(path, &text, NULL) ? arena_strdup(build->arena, buf_text(&text)) : NULL;
    path = path_tidy(build->arena, path);
    trace_add(build->planning, path, ACCESS_READ);
    return snapshot_read(&build->snapshot, snapshot_see(&build->snapshot, path), &text)
               ? arena_strdup(build->arena, buf_text(&text))
               : NULL;
}

static void expand_into(struct build *build, const struct strings *argv, struct strings *out,
                        int *budget)
{
    EACH (argument, argv) {
        const char *text =
            **argument == '@' && --*budget > 0 ? arguments_read_text(build, *argument + 1) : NULL;
        struct strings words = words_of_response(build->arena, text ? text : "");
        if (text)
            expand_into(build, &words, out, budget);
        else
            strings_push(build->arena, out, *argument);
    }
}

struct strings arguments_expand(struct build *build, const struct strings *argv)
{
    struct strings words = {0};
    int budget = MOST_RESPONSE_FILES;
    expand_into(build, argv, &words, &budget);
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
    return other;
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

bool arguments_admit(struct build *build, const struct strings *words, struct error *err)
{
    for (size_t i = 0; i < COUNT(refusals); i++) {
        const char *option = arguments_find(words, refusals[i].options);
        if (option)
            return DECLINE(build, refusals[i].cause, err, "'%s' %s", option, refusals[i].because);
    }
    return true;
}

static bool check_streams(struct build *build, const struct strings *words, struct error *err)
{
    EACH (word, words) {
        const char *path = *word + (**word == '@');
        if (text_matches(*word,
                         LIST("--output-file=*", "--dependency-output=*", "--pre-include=*")))
            path = strchr(*word, '=') + 1;
        if (path_classify(path) == PATH_STREAM ||
            text_matches(path, LIST("/dev/null", "/dev/stdout")))
            return DECLINE(build, CAUSE_STREAM, err, "%s is a stream, not a file", path);
    }
    if (text_equal(arguments_value(words, LIST("-o", "--output-file")), "-") ||
        text_equal(arguments_value(words, LIST("-MF", "--dependency-output")), "-") ||
        arguments_find(words, LIST("-o-")))
        return DECLINE(build, CAUSE_STREAM, err, "an output goes to the standard output");
    return true;
}

bool arguments_screen(struct build *build, const struct strings *words, const struct strings *env,
                      struct error *err)
{
    if (!arguments_admit(build, words, err))
        return false;
    if (!arguments_find(words,
                        LIST("-c", "-S", "--compile", "-dc", "--device-c", "-dw", "--device-w",
                             "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin", "-ltoir",
                             "--ltoir", "-optix-ir", "--optix-ir", "--genco", "--cuda-device-only",
                             "--offload-device-only", "--precompile")) &&
        !text_ends(arguments_value(words, LIST("-x")) ? arguments_value(words, LIST("-x")) : "",
                   "-header"))
        return DECLINE(build, CAUSE_LINK, err, "the command links");
    if (arguments_find(words, LIST("-dlink", "--device-link")))
        return DECLINE(build, CAUSE_LINK, err, "the command links device code");
    EACH (assignment, env)
        if (text_matches(*assignment, logging_variables))
            return DECLINE(build, CAUSE_OPTION, err, "the variable %.*s asks for a log of each run",
                           (int)strcspn(*assignment, "="), *assignment);
    return check_streams(build, words, err);
}
