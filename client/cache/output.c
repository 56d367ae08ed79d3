#include "client/cache/output.h"

#include "common/file.h"

struct output output_new(const struct plan *plan)
{
    return (struct output){result_new(plan->arena),
                           .source = roots_absolute(&plan->roots, plan->roots.source),
                           .root = plan->roots.project};
}

bool output_add_file(struct output *output, struct daemon *daemon, const char *path,
                     Local__Blob *blob, struct error *err)
{
    Entry__Result__Output file = ENTRY__RESULT__OUTPUT__INIT;
    file.path = field_of_text(path);
    file.executable = seen_now(path).type == FILE_PROGRAM;
    if (!blob && !daemon_store_file(daemon, path, &blob, err))
        return false;
    result_add_output(daemon->call->arena, &output->result, &file, blob);
    return true;
}

struct output output_of_steps(const struct plan *plan, struct daemon *daemon,
                              const struct step_results *results, struct printed printed,
                              struct inputs *inputs)
{
    struct output output = output_new(plan);
    output.result.message->out = field_of(printed.out);
    output.result.message->err = field_of(printed.err);

    struct strings paths = {0};
    if (plan->output)
        strings_push(plan->arena, &paths, plan->output);
    if (plan->depfile && file_exists(plan->depfile))
        strings_push(plan->arena, &paths, plan->depfile);
    EACH (item, results) {
        const struct step_result *result = *item;
        result_add_step(plan->arena, &output.result, &result->step);
        output.result.entry->cost_ms += result->cost_ms;
        output.result.entry->varies |= result->step.traits.varies;
        output.key = result->key.digest;
        ancestry_add(plan->arena, &output.ancestry, result->ancestry.items, result->ancestry.count);
        EACH (path, &result->side_files)
            if (!strings_have(&paths, *path))
                strings_push(plan->arena, &paths, *path);
    }
    struct error problem = {0};
    if (!result_check_printed(printed, &problem))
        inputs_rule_out(inputs, problem.message);
    EACH (path, &paths)
        if (!inputs->unstorable && !output_add_file(&output, daemon, *path, NULL, &problem))
            inputs_rule_out(inputs, problem.message);
    return output;
}

struct printed output_printed(const struct output *output)
{
    return (struct printed){field_bytes(output->result.message->out),
                            field_bytes(output->result.message->err)};
}
