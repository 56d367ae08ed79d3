/* The toolchain: its plan and fingerprint, a probe compile, and the libraries that programs
 * load. */
#include "client/base/cause.h"
#include "client/drivers/arguments.h"
#include "client/drivers/failures.h"
#include "client/explain/checks.h"
#include "client/explain/probe.h"
#include "common/file.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static const char c_probe[] =
    "#include <math.h>\n#include <stdio.h>\nint main(void) { return 0; }\n";
static const char cxx_probe[] =
    "#if __cplusplus > 201703L\n#include <version>\n#endif\n"
    "#include <cmath>\n#include <string>\n#include <type_traits>\n"
    "int main(int count, char **args) { return std::string(args[count - 1]).empty(); }\n";

struct exam {
    struct arena *arena;
    struct probe probe;
    struct findings *findings;
};

static void add_finding(struct exam *exam, struct finding finding)
{
    PUSH(exam->arena, exam->findings, finding);
}

static void add_failure(struct exam *exam, const char *check, const struct failure *failure,
                        const char *evidence)
{
    add_finding(exam,
                (struct finding){check, FINDING_PROBLEM,
                                 arena_printf(exam->arena, "%s (%s)", failure->cause, evidence),
                                 failure->cure, failure->name});
}

static const char *telling_line(struct arena *arena, struct bytes messages,
                                const struct failure *failure)
{
    struct bytes first = messages;
    for (struct bytes rest = messages, line; bytes_next_line(&rest, &line);)
        if (failure ? failure_in(line) == failure : bytes_contain(line, "error")) {
            first = line;
            break;
        }
    return arena_copy(arena, first.data, strcspn(first.data, "\n"));
}

/* Adds every known failure in the messages: one often hides the next. */
static void add_messages(struct exam *exam, const char *check, struct bytes messages)
{
    struct strings added = {0};
    for (struct bytes rest = messages, line; bytes_next_line(&rest, &line);) {
        const struct failure *failure = failure_in(line);
        if (failure && !strings_have(&added, failure->name)) {
            strings_push(exam->arena, &added, failure->name);
            add_failure(exam, check, failure, telling_line(exam->arena, messages, failure));
        }
    }
    if (!added.count)
        add_finding(exam, (struct finding){
                              check, FINDING_PROBLEM, telling_line(exam->arena, messages, NULL),
                              "run the compiler without Cubby to see all its messages", NULL});
}

static bool check_compile(struct exam *exam, const char *check, const char *text, bool link)
{
    struct error err = {0};
    struct run run;
    if (!probe_compile(&exam->probe, text, link, &run, &err))
        add_finding(exam, (struct finding){.check = check,
                                           .status = FINDING_PROBLEM,
                                           .detail = arena_strdup(exam->arena, err.message)});
    else if (run.status)
        add_messages(exam, check,
                     bytes_of(arena_printf(exam->arena, "%s%s", run.err.data, run.out.data)));
    else
        return true;
    return false;
}

/* The highest N of the symbol versions GLIBCXX_3.4.N that a libstdc++ has, or -1. */
static long newest_symbols(const char *library)
{
    static const char prefix[] = "GLIBCXX_3.4.";
    AUTO(buf) contents = {0};
    long newest = -1;
    if (!file_read(library, &contents, NULL))
        return -1;
    for (const char *at = contents.data, *end = at + contents.size;
         (at = memmem(at, (size_t)(end - at), prefix, strlen(prefix))); at++) {
        long number = strtol(at + strlen(prefix), NULL, 10);
        newest = number > newest ? number : newest;
    }
    return newest;
}

static const char *first_line_of(struct exam *exam, const char *program, const struct strings *argv,
                                 const char *after)
{
    struct run run;
    const char *start =
        probe_run(&exam->probe, program, argv, &run, NULL) ? strstr(run.out.data, after) : NULL;
    start = start ? start + strlen(after) : NULL;
    return start && *start == '/'
               ? arena_copy(exam->arena, start, strcspn(start, *after ? " \n" : "\n"))
               : NULL;
}

/* From the lines "NAME ... => PATH" of ldconfig, or the loader's, which end in an address. */
static const char *listed_libstdcxx(struct exam *exam, const char *listing)
{
    const char *line = strstr(listing, "\tlibstdc++.so.6 "),
               *path = line ? strstr(line, "=> ") : NULL;
    if (!path)
        return NULL;
    path = arena_copy(exam->arena, path + 3, strcspn(path + 3, "\n"));
    const char *address = strstr(path, " (0x");
    return address ? arena_copy(exam->arena, path, (size_t)(address - path)) : path;
}

/* Links the probe and asks the loader what it would load. `library` is NULL if the program needs no
 * libstdc++. Fails if that cannot be told. */
static bool programs_load(struct exam *exam, const char **library)
{
    const char *product = probe_product(&exam->probe);
    struct strings trace =
        strings_from(exam->arena, LIST("env", "LD_TRACE_LOADED_OBJECTS=1", product));
    struct run run;
    *library = NULL;
    if (arguments_find(&exam->probe.flags, LIST("-shared", "--shared")))
        return arguments_find(&exam->probe.flags, LIST("-static-libstdc++"));
    if (!probe_compile(&exam->probe, cxx_probe, true, &run, NULL) || run.status ||
        !probe_run(&exam->probe, "/usr/bin/env", &trace, &run, NULL) || run.status)
        return false;
    *library = listed_libstdcxx(exam, run.out.data);
    return true;
}

/* A compiler may give its programs a run path to its own libstdc++, but a library that it builds
 * is loaded into a program of the system's, which brings the system's. */
static void add_older_runtime(struct exam *exam, long needed, const char *evidence)
{
    const struct failure *failure = failure_named("glibcxx_at_load");
    const char *own = NULL;
    if (!programs_load(exam, &own) || (own && newest_symbols(own) < needed))
        add_failure(exam, "runtime", failure, evidence);
    else if (!own)
        add_finding(
            exam, (struct finding){.check = "runtime", .detail = "libstdc++ is linked statically"});
    else
        add_finding(
            exam, (struct finding){
                      "runtime", FINDING_WARNING,
                      arena_printf(exam->arena,
                                   "programs load %s and work, but a library can fail in a program "
                                   "of the system's, such as its Python (%s)",
                                   own, evidence),
                      "load such libraries from programs of the same toolchain, or link them with "
                      "-static-libstdc++",
                      failure->name});
}

static void check_runtime(struct exam *exam, const char *host)
{
    struct call *call = exam->probe.call;
    struct strings ask = {0};
    if (text_equal(host, call->command.program))
        strings_append(exam->arena, &ask, &exam->probe.flags);
    else
        strings_push(exam->arena, &ask, host);
    strings_push(exam->arena, &ask, "-print-file-name=libstdc++.so");
    const char *built = first_line_of(exam, host, &ask, ""), *loaded = NULL;

    const char *search = env_get(&call->command.env, "LD_LIBRARY_PATH");
    struct strings candidates = search && *search
                                    ? process_candidates(exam->arena, "libstdc++.so.6", search)
                                    : (struct strings){0};
    EACH (candidate, &candidates)
        loaded = !loaded && file_exists(*candidate) ? *candidate : loaded;
    struct strings list = strings_from(exam->arena, LIST("ldconfig", "-p"));
    struct run run;
    if (!loaded && probe_run(&exam->probe, "/sbin/ldconfig", &list, &run, NULL))
        loaded = listed_libstdcxx(exam, run.out.data);
    long newest = built ? newest_symbols(built) : -1,
         available = loaded ? newest_symbols(loaded) : -1;
    if (newest < 0 || available < 0)
        return;
    const char *evidence =
        arena_printf(exam->arena, "built with GLIBCXX_3.4.%ld, and %s has GLIBCXX_3.4.%ld", newest,
                     loaded, available);
    if (newest > available)
        add_older_runtime(exam, newest, evidence);
    else
        add_finding(exam, (struct finding){.check = "runtime", .detail = evidence});
}

/* Returns the host compiler's driver, if it is known. */
static const char *check_plan(struct exam *exam)
{
    const struct plan *plan = &exam->probe.planner.plan;
    struct error err = {0};
    if (!probe_plan(&exam->probe, &err)) {
        if (err.detail != CAUSE_COMPILE_ERROR)
            add_finding(exam,
                        (struct finding){.check = "caching",
                                         .status = FINDING_WARNING,
                                         .detail = arena_printf(exam->arena, "passed through: %s",
                                                                err.message)});
        return NULL;
    }
    struct strings parts = {0};
    const char *host = NULL;
    EACH (part, &plan->fingerprint.parts) {
        strings_push(exam->arena, &parts,
                     arena_printf(exam->arena, "%s %s", part->name, part->version));
        if (text_equal(part->name, "host compiler") && part->members.count)
            host = plan->toolchain.gpu_name ? part->members.items[0].path : exam->probe.compiler;
    }
    add_finding(exam, (struct finding){.check = "toolchain",
                                       .detail = strings_join(exam->arena, &parts, "; ")});
    if (plan->opaque_because)
        add_finding(exam, (struct finding){.check = "caching",
                                           .status = FINDING_WARNING,
                                           .detail = arena_printf(exam->arena,
                                                                  "only as a whole, because %s",
                                                                  plan->opaque_because)});
    else
        add_finding(exam, (struct finding){.check = "caching",
                                           .detail = arena_printf(
                                               exam->arena, "in %zu step%s", plan->steps.count,
                                               plan->steps.count == 1 ? "" : "s")});
    return host;
}

void check_toolchain(struct call *call, const char *const *argv, struct findings *findings)
{
    struct exam exam = {.arena = call->arena, .findings = findings};
    struct error err = {0};
    if (!probe_start(&exam.probe, call, argv, &err)) {
        const struct failure *failure = failure_in(bytes_of(err.message));
        if (failure)
            add_failure(&exam, "compiler", failure, err.message);
        else
            add_finding(&exam, (struct finding){"compiler", FINDING_PROBLEM,
                                                arena_strdup(call->arena, err.message),
                                                "install it, or correct PATH", NULL});
        return;
    }
    bool cxx = !text_equal(exam.probe.suffix, ".c");
    const char *host = check_plan(&exam);
    bool link = arguments_need_toolkit_to_link(&exam.probe.flags, exam.probe.suffix);
    if (check_compile(&exam, "probe", cxx ? cxx_probe : c_probe, link) &&
        (!exam.probe.source || check_compile(&exam, "source", NULL, false)))
        add_finding(&exam,
                    (struct finding){.check = "probe",
                                     .detail = "the standard headers compile with these flags"});
    if (host && cxx)
        check_runtime(&exam, host);
    probe_release(&exam.probe);
}
