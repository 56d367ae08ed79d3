/* Diffs of what real compilers write. */
#include "support.h"

#include "server/diff/diff.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* GPU_EDIT lengthens one kernel for one architecture, and HOST_EDIT changes one host function. */
static const char source[] =
    "#ifdef __HIP__\n"
    "#define __global__ __attribute__((global))\n"
    "struct dim3 { unsigned x, y, z; };\n"
    "extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n"
    "#endif\n"
    "extern \"C\" __global__ void steady(int *p) { *p += 1; }\n"
    "extern \"C\" __global__ void scale(int *p) {\n"
    "#if GPU_EDIT && (__CUDA_ARCH__ == 900 || defined __gfx90a__)\n"
    "  for (int i = 0; i < *p; i++) p[i + 1] /= p[i];\n"
    "#endif\n"
    "  *p *= 3;\n"
    "}\n"
    "extern \"C\" int answer() { return 42 + HOST_EDIT; }\n";

#define PLAIN " -DGPU_EDIT=0 -DHOST_EDIT=0"
#define GPU_EDIT " -DGPU_EDIT=1 -DHOST_EDIT=0"
#define HOST_EDIT " -DGPU_EDIT=0 -DHOST_EDIT=1"
#define NVCC "nvcc -c a.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90"
#define HIPCC "hipcc -nogpuinc -nogpulib -cuid=1 a.hip --offload-arch=gfx906 --offload-arch=gfx90a"

/* A missing tool fails the test, unless ops/test keeps a list of what is left out. */
static void need(struct world *world, const char *thing, const char *program)
{
    const char *left_out = getenv("TEST_LEFT_OUT");
    if (program && process_find(&world->arena, program, getenv("PATH")))
        return;
    FILE *list = left_out ? fopen(left_out, "ae") : NULL;
    if (!list)
        fail_msg("this test needs %s", thing);
    fprintf(list, "%s\tdiff_test\n", thing);
    fclose(list);
    skip();
}

static void run(struct world *world, const char *script)
{
    pid_t pid;
    struct process_spec spec = {.program = "/bin/sh",
                                .argv = LIST("sh", "-ec", script),
                                .env = (const char *const *)environ,
                                .dir = world->dir,
                                .stdio = {-1, STDERR_FILENO, STDERR_FILENO}};
    assert_true(file_write(world_path(world, "a.cu"), bytes_of(source), 0644, NULL));
    assert_true(file_write(world_path(world, "a.hip"), bytes_of(source), 0644, NULL));
    assert_true(process_start(&spec, &pid, NULL));
    assert_int_equal(process_wait(pid), 0);
}

static const Cubby__Diff *compare(struct world *world, const char *left, const char *right)
{
    AUTO(buf) first = {0};
    AUTO(buf) second = {0};
    assert_true(file_read(world_path(world, left), &first, NULL));
    assert_true(file_read(world_path(world, right), &second, NULL));
    return diff_files(&world->arena, buf_bytes(&first), buf_bytes(&second));
}

/* Such as "sm_80 cubin same, sm_90 cubin". */
static const char *listed(struct world *world, const Cubby__Diff *diff, const char *kind)
{
    struct strings found = {0};
    for (size_t i = 0; i < diff->n_places; i++) {
        const Cubby__Diff__Place *place = diff->places[i];
        if (text_equal(place->kind, kind))
            strings_push(&world->arena, &found,
                         arena_printf(&world->arena, "%s %s%s", place->arch, place->name,
                                      place->same ? " same" : ""));
    }
    return strings_join(&world->arena, &found, ", ");
}

static const Cubby__Diff *assert_only(struct world *world, const char *left, const char *right,
                                      const char *arch, const char *symbols)
{
    const Cubby__Diff *diff = compare(world, left, right);
    assert_string_equal(diff->summary,
                        arena_printf(&world->arena, "only the %s code differs", arch));
    assert_int_equal(diff->n_archs, 1);
    assert_string_equal(diff->archs[0], arch);
    assert_string_equal(listed(world, diff, "symbol"), symbols);
    return diff;
}

static void assert_same_code(struct world *world, const char *left, const char *right)
{
    const Cubby__Diff *diff = compare(world, left, right);
    assert_true(text_starts(diff->summary, "the code is the same"));
    assert_int_equal(diff->n_archs, 0);
}

static void a_cuda_object_is_compared_by_architecture(void **state)
{
    struct world *world = *state;
    need(world, "nvcc", "nvcc");
    run(world, NVCC PLAIN " -o plain.o;" NVCC GPU_EDIT " -o gpu.o;" NVCC HOST_EDIT " -o host.o");
    const Cubby__Diff *diff = assert_only(world, "plain.o", "gpu.o", "sm_90", "sm_90 scale");
    assert_string_equal(listed(world, diff, "image"),
                        "host object same, sm_80 cubin same, sm_90 cubin");
    assert_non_null(strstr(listed(world, diff, "section"), "sm_90 .text.scale"));
    assert_only(world, "plain.o", "host.o", "host", "host answer");
    assert_string_equal(compare(world, "gpu.o", "host.o")->summary,
                        "only the host and sm_90 code differs");
    assert_string_equal(compare(world, "gpu.o", "gpu.o")->summary, "the files are the same");

    /* The second fatbin moves, and with it a symbol and a relocation. */
    run(world, "ld -r -z muldefs plain.o host.o -o one.o; ld -r -z muldefs gpu.o host.o -o two.o");
    assert_only(world, "one.o", "two.o", "sm_90", "sm_90 scale");
}

static void relocatable_code_is_compressed_and_has_ptx_and_lto_images(void **state)
{
    struct world *world = *state;
    need(world, "nvcc", "nvcc");
    run(world, "c() { nvcc -g -dc a.cu -gencode 'arch=compute_90,code=[sm_90,compute_90,lto_90]' "
               "\"$@\"; }; c" PLAIN " -o plain.o; c" GPU_EDIT " -o gpu.o");
    const Cubby__Diff *diff = compare(world, "plain.o", "gpu.o");
    assert_true(text_starts(diff->summary, "only the "));
    struct strings archs = {(const char **)diff->archs, diff->n_archs, 0};
    strings_sort(&archs);
    assert_string_equal(strings_join(&world->arena, &archs, " "), "compute_90 lto_90 sm_90");
    assert_string_equal(listed(world, diff, "symbol"), "sm_90 scale, compute_90 scale");
}

/* `bin` ends with a slash, or is empty. */
static void check_cuda_steps(struct world *world, const char *bin)
{
    run(world,
        arena_printf(&world->arena,
                     "ptx() { printf '.version 8.0\\n.target sm_%%s\\n.address_size 64\\n"
                     ".visible .entry scale(\\n.param .u64 p\\n)\\n{\\n.reg .b64 a;\\n"
                     "ld.param.u64 a, [p];\\nst.global.u32 [a], %%s;\\n}\\n' $1 $2 >$3.ptx;"
                     "  %sptxas -arch sm_$1 $3.ptx -o $3.cubin; };"
                     "pack() { out=$1; shift; %sfatbinary -64 --create=$out "
                     "--embedded-fatbin=$out.c \"$@\"; };"
                     "ptx 80 1 old; ptx 90a 1 one; ptx 90a 2 two;"
                     "old=--image3=kind=elf,sm=80,file=old.cubin new=--image3=kind=elf,sm=90a,file;"
                     "pack plain $old $new=one.cubin; pack turned $new=one.cubin $old;"
                     "pack fast $old $new=two.cubin -compress-all --compress-mode=speed;"
                     "pack small $old $new=two.cubin -compress-all --compress-mode=size;"
                     "pack less $old",
                     bin, bin));
    assert_only(world, "one.ptx", "two.ptx", "compute_90a", "compute_90a scale");
    assert_only(world, "one.cubin", "two.cubin", "sm_90a", "sm_90a scale");
    assert_only(world, "plain", "fast", "sm_90a", "sm_90a scale");
    assert_only(world, "turned", "small", "sm_90a", "sm_90a scale");
    assert_only(world, "plain.c", "small.c", "sm_90a", "sm_90a scale");
    assert_same_code(world, "plain", "turned");
    assert_same_code(world, "fast", "small");

    const Cubby__Diff__Place *lacking =
        assert_only(world, "plain", "less", "sm_90a", "")->places[1];
    assert_int_equal(strlen(lacking->left->hash), HASH_HEX_SIZE);
    assert_string_equal(lacking->right->hash, "");
}

static void the_files_between_cuda_13s_steps_are_understood(void **state)
{
    need(*state, "nvcc", "ptxas");
    check_cuda_steps(*state, "");
}

static void the_files_between_cuda_12s_steps_are_understood(void **state)
{
    struct world *world = *state;
    const char *prefix = getenv("TEST_CUDA12");
    need(world, "cuda-12", prefix ? arena_printf(&world->arena, "%s/bin/ptxas", prefix) : NULL);
    check_cuda_steps(world, arena_printf(&world->arena, "'%s'/bin/", prefix));
}

static void a_hip_object_is_compared_by_architecture(void **state)
{
    struct world *world = *state;
    need(world, "hipcc", "hipcc");
    run(world, HIPCC PLAIN " -c -o plain.o;" HIPCC GPU_EDIT " -c -o gpu.o;"
                           "for name in plain gpu; do"
                           "  objcopy -O binary --only-section .hip_fatbin $name.o $name.bundle;"
                           "  start=$(grep -abo ELF $name.bundle | tail -n 1 | cut -d: -f1);"
                           "  tail -c +$start $name.bundle >$name.co; done");
    /* A kernel's descriptor holds the distance to its code, and its count of registers. */
    const char *symbols = listed(world, compare(world, "plain.o", "gpu.o"), "symbol");
    assert_non_null(strstr(arena_printf(&world->arena, "%s,", symbols), "gfx90a scale,"));
    assert_null(strstr(symbols, "gfx906"));
    const Cubby__Diff *diff = assert_only(world, "plain.o", "gpu.o", "gfx90a", symbols);
    assert_string_equal(listed(world, diff, "image"),
                        "host object same, gfx906 code object same, gfx90a code object");
    assert_only(world, "plain.bundle", "gpu.bundle", "gfx90a", symbols);
    assert_only(world, "plain.co", "gpu.co", "gfx90a", symbols);
}

static void relocatable_hip_code_is_found_with_either_driver(void **state)
{
    struct world *world = *state;
    need(world, "hipcc", "hipcc");
    run(world,
        "c() { " HIPCC " -fgpu-rdc -c \"$@\"; }; c" PLAIN " -o plain.o; c" GPU_EDIT " -o gpu.o;"
        "c --offload-new-driver" PLAIN " -o new-plain.o;"
        "c --offload-new-driver" GPU_EDIT " -o new-gpu.o");
    assert_string_equal(
        listed(world, assert_only(world, "plain.o", "gpu.o", "gfx90a", ""), "image"),
        "host object same, gfx906 bitcode same, gfx90a bitcode");
    assert_only(world, "new-plain.o", "new-gpu.o", "gfx90a", "");
}

static void a_host_change_is_found_even_if_no_instruction_changes(void **state)
{
    struct world *world = *state;
    run(world,
        "echo 'int one(void), two(void), data[SIZE];"
        "int steady(void) { return one() + two(); } WEAK int call(void) { return F(); }' >a.c;"
        "c() { gcc -c a.c -DSIZE=1 -DWEAK= -DF=one -w \"$@\"; };"
        "c -o plain.o; c -DF=two -o callee.o; c -DSIZE=2 -o size.o;"
        "c '-DWEAK=__attribute__((weak))' -o weak.o;"
        "c -g -o here.o; c -g -fdebug-prefix-map=/=/elsewhere/ -o there.o");
    const Cubby__Diff__Place *call =
        assert_only(world, "plain.o", "callee.o", "host", "host call")->places[1];
    assert_non_null(strstr(call->left_lines[0], "to one"));
    assert_non_null(strstr(call->right_lines[0], "to two"));
    assert_only(world, "plain.o", "size.o", "host", "host data");
    assert_string_equal(
        listed(world, assert_only(world, "plain.o", "weak.o", "host", ""), "section"),
        "host .symtab");
    assert_string_equal(compare(world, "here.o", "there.o")->summary,
                        "only the host's debug information differs");
}

static void bytes_that_no_section_holds_are_compared_unless_they_are_zeros(void **state)
{
    struct world *world = *state;
    run(world,
        "echo 'char first = 1; __asm__(\".section .late; .balign 4096; .byte 1\");' >a.c;"
        "gcc -c a.c -o plain.o; for name in after between zeros; do cp plain.o $name.o; done;"
        "echo more >>after.o; head -c 100 /dev/zero >>zeros.o;"
        "echo more | dd of=between.o bs=1 seek=2048 conv=notrunc status=none");
    for (const char *const *name = LIST("after.o", "between.o"); *name; name++)
        assert_string_equal(
            listed(world, assert_only(world, "plain.o", *name, "host", ""), "section"),
            "host outside all sections");
    assert_same_code(world, "plain.o", "zeros.o");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cuda_object_is_compared_by_architecture),
        TEST(relocatable_code_is_compressed_and_has_ptx_and_lto_images),
        TEST(the_files_between_cuda_13s_steps_are_understood),
        TEST(the_files_between_cuda_12s_steps_are_understood),
        TEST(a_hip_object_is_compared_by_architecture),
        TEST(relocatable_hip_code_is_found_with_either_driver),
        TEST(a_host_change_is_found_even_if_no_instruction_changes),
        TEST(bytes_that_no_section_holds_are_compared_unless_they_are_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
