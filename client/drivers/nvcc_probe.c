/* cicc's probe writes the intermediate form that link-time optimisation takes, without line
 * numbers. The real run cannot write that along the way: asking for both changes its PTX. */
#include "client/drivers/arguments.h"
#include "client/drivers/nvcc.h"
#include "common/text.h"

/* The releases that have passed tests/e2e/cutoff_mutations.bats. */
static const char *const *const proven_releases = LIST("12.8.*", "13.0.*");

/* Those that this test has passed with. They are all in the key, but another might hand the back
 * end something from the source that is not in the intermediate form, as -generate-line-info does.
 */
static const char *const *const proven_options = LIST(
    "--c++*", "--clang", "--clang_version=*", "--gnu_version=*", "-m64", "-arch", "-o", "-w",
    "-tused", "--allow_managed", "--brief_diagnostics", "--device-c", "--device-hidden-visibility",
    "--diag_*", "--display_error_number", "--extended-lambda", "--frandom-seed*",
    "--gen_c_file_name", "--gen_device_file_name", "--gen_div_approx_ftz", "--include_file_name",
    "--module_id_file_name", "--no-version-ident", "--orig_src_file_name", "--orig_src_path_name",
    "--promote_warnings", "--relaxed_constexpr", "--static-host-stub", "--stub_file_name",
    "--unicode_source_kind=*", "--unsigned_chars", "--unsigned_wchar_t", "--debug_mode",
    "-extra-device-vectorization", "-fast-math", "-fmad=*", "-ftz=*", "-kernel-params-are-restrict",
    "-maxreg", "-prec_div=*", "-prec_sqrt=*");

static bool is_proven(const struct plan *plan, const struct step *step)
{
    EACH (word, &step->command.argv)
        if (**word == '-' && !text_matches(*word, proven_options))
            return false;
    return plan->toolchain.gpu_version &&
           text_matches(plan->toolchain.gpu_version, proven_releases);
}

bool nvcc_probe(const struct plan *plan, const struct step *step, struct probe_plan *probe)
{
    const struct strings *argv = &step->command.argv;
    *probe =
        (struct probe_plan){.options = strings_from(plan->arena, LIST("-lto", "--no-line-numbers")),
                            .product = arguments_value(argv, LIST("-o")),
                            .front_end_file = arguments_value(argv, LIST("--gen_c_file_name"))};
    return probe->product && probe->front_end_file && text_ends(probe->product, ".ptx") &&
           plan_in_scratch(plan, probe->product) && is_proven(plan, step);
}
