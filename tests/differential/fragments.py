"""The pieces of code that projects are made of.

Each fragment crosses a few independent choices, such as where a macro is defined, how its name is
spelled and what uses it. It adds code, files and dials to the project, and returns its choices.
"""

from project import NUMBER, Link, Text

NOTE = "/* note {{000|111|222}} */\n"

# Text that a tool which searches C, instead of parsing it, may take for something else.
DECOYS = ("", "", "// reads /*.conf\n", "/* a \" and a // */\n", "// goes on \\\n here\n",
          "#if 0\nit's /* off */\n#endif\n", "#define OPENER \"/*\"\n")

# The first two slots leave the device code as it is, unless it asks for its line.
KERNEL = """{{|// a comment
|int host_only;
}}{{|int more_for_the_host;}}
__global__ void {{|__launch_bounds__(64)|__launch_bounds__(64, 2)|__maxnreg__(40)}}
kern(int *{{|__restrict__}} p, const int *q) {
{{|#pragma unroll 1|#pragma unroll 2}}
    for (int i = 0; i < q[0]; i++)
        p[i] = one_value * 3 + own + {{q[1]|__ldg(q + 1)|__builtin_LINE()|__LINE__}};
}"""

# It needs none of HIP's headers. The back end warns about the last pragma of its loop.
DEVICE_FUNCTION = """{{|// a comment
|int host_only;
}}{{|int more_for_the_host;}}
#pragma clang diagnostic push
{{|#pragma clang diagnostic ignored "-Wpass-failed"}}
__attribute__((device, used)) {{|__attribute__((optnone))|__attribute__((aligned(1024)))}}
void work(int *{{|__restrict__}} p, const int *q) {
{{|#pragma unroll 1|#pragma unroll 2|#pragma clang loop unroll(full)}}
    for (int i = 0; i < q[0]; i++) {
        p[i] = one_value * 3 + own + {{q[1]|__builtin_LINE()|__LINE__}};
        asm volatile("s_nop {{0|1}}");
    }
}
#pragma clang diagnostic pop"""


def header(name):
    return Text(f"{NOTE}enum {{ {name}_value = {NUMBER} }};\n")


def base(project, rng):
    """What every project has: headers on a search path, and a comment that decides a warning."""
    project.files["far/one.h"] = header("one")
    project.files["far/two.h"] = header("two")
    project.files["build/CMakeCache.txt"] = Text("")
    for folder in ("", "build/", "left/", "right/"):
        project.files[folder + "extra.txt"] = Text("{{|# nothing|-DEXTRA=4}}\n")
    project.code.append(NOTE + f"""#include "one.h"
#include <two.h>
#if __has_include("optional.h")
#include "optional.h"
int has_optional = optional_value;
#endif
#ifdef EXTRA
int extra(void) {{ int idle; return EXTRA; }}
#endif
#ifdef WRAPPED
long wrapped = WRAPPED;
#endif
enum {{ own = {NUMBER} }};
int line = __LINE__;
int sum(int x)
{{
    switch (x) {{
    case 1:
        x += one_value;
        /* {{{{fall through|nothing here}}}} */
    case 2:
        x += two_value;
    }}
    return x + own;
}}
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define QUOTE_(x) #x
#define QUOTE(x) QUOTE_(x)""")
    if project.compiler.name == "nvcc":
        project.code.append(KERNEL)
    elif project.compiler.name == "hipcc" and rng.random() < 0.03:
        project.code.append("#include <hip/hip_runtime.h>\n"
                            "__global__ void kern(int *p) { p[threadIdx.x] = one_value + own; }")
    elif project.compiler.name == "hipcc":
        project.fix(rng.choice(["-nogpuinc", "-nogpuinc -nogpulib", "-nogpuinc -nogpulib"]))
        project.code.append("__attribute__((device)) int cell = one_value * 3 + own;")
        project.code.append(DEVICE_FUNCTION)


def spell(rng, name):
    """A name as it is, or so that no search of the text finds it."""
    cut = len(name) // 2
    return rng.choice([("direct", name), ("direct", name),
                       ("pasted", f"JOIN({name[:cut]}, {name[cut:]})"),
                       ("pasted", f"JOIN_({name[:cut]}, {name[cut:]})"),
                       ("spliced", f"{name[:cut]}\\\n{name[cut:]}")])


def place(project, rng, code):
    """Puts code into the source, or into a header that it includes."""
    where = rng.choice(["source", "source", "beside", "far"])
    name = project.name("part") + ".h"
    if where == "source":
        project.code.append(code)
        return where
    if where == "beside":
        project.beside_source(name, Text(NOTE + code + "\n"))
    else:
        project.files[f"far/{name}"] = Text(NOTE + code + "\n")
    project.code.append(f'#include "{name}"')
    return where


def define(project, rng, name, values):
    site = rng.choice(["option", "option", "text", "text", "forced"])
    line = f"#define {name} {{{{{'|'.join(values)}}}}}"
    if site == "option":
        options = [f"'-D{name}={value}'" for value in values]
        project.dial(name, "option", *options, f"{options[0]} -U{name} {options[1]}",
                     f"{options[0]} {options[1]}", f"{options[0]} -U{name}")
    elif site == "forced":
        project.files[f"far/{name}.h"] = Text(line + "\n")
        project.fix(f"-include ${{to_root}}far/{name}.h")
    else:
        place(project, rng, line)
    return site


def macro(project, rng):
    name, it = project.name("WIDTH"), project.name("use")
    site = define(project, rng, name, ["1", "2", "4"])
    spelling, use = spell(rng, name)
    front_end = project.compiler.front_end
    packed = (f"struct {it} {{ char c; long l; }}; /* packed */\n"
              f"int {it}_size = sizeof(struct {it});")
    on_device = "__attribute__((device, used)) " if project.compiler.device else ""
    loop = (f"{on_device}void {it}(volatile int *p, int n) {{\n%s\n"
            "for (int i = 0; i < n; i++) p[i] = i; /* loop */ }")
    uses = {
        "value": f"int {it} = {use};",
        "condition": f"#if {use} > 1\nint {it} = 7;\n#endif",
        "string": f"const char *{it} = QUOTE({use});",
        "unused": "",
        "message": f'#pragma message("width " QUOTE({use}))',
        "pack": f"#pragma pack({use})\n{packed}\n#pragma pack()",
        "_Pragma": f"_Pragma(QUOTE(pack({use})))\n{packed}\n#pragma pack()",
        "unroll": loop % f"#pragma unroll {use}",
        "push_macro": f'#pragma push_macro("{name}")\n#undef {name}\n'
                      f'#pragma pop_macro("{name}")\nint {it} = {use};',
    }
    if not project.compiler.device:
        uses["openmp"] = loop % f"#pragma omp parallel for num_threads({use})"
    if front_end == "edg":
        del uses["pack"]  # It takes no macro there.
    if front_end != "clang":
        del uses["unroll"]  # Only clang takes one here.
    kind = rng.choice(sorted(uses) + sorted(uses.keys() & {"pack", "unroll", "openmp"}) * 2)
    if kind == "openmp":
        project.fix("-fopenmp")
    if kind == "unroll":
        project.fix("-O1")
    place(project, rng, rng.choice(DECOYS) + uses[kind])
    return site, spelling, kind


def idle_macro(project, rng):
    """A macro that nothing uses, with bodies that draw diagnostics all the same."""
    odd = ["__VA_ARGS__", "__VA_OPT__(1)", '"??/?"', "1 /* /* */", '"open', "a ##", "a$b"]
    odd += ['"a"linux', "'a'unix", '"a"__LINE__'] * 2 * project.cxx
    return (define(project, rng, project.name("IDLE"), ['"a" b', "1"] + rng.sample(odd, 3)),)


def own_path(project, rng):
    it = project.name("at")
    asks = ["__FILE__", "__BASE_FILE__", "__builtin_FILE", "assert"]
    if project.cxx:
        asks += ["lambda", "lambda", "unnamed", "default_argument"]
        if project.compiler.name in ("gcc", "nvcc"):
            asks += ["source_location"] * 8
    ask = rng.choice(asks)
    before, spelling = "", "direct"
    if ask == "assert":
        code = f"#include <assert.h>\nvoid {it}(int x) {{ assert(x); }}"
        return ask, place(project, rng, code)
    if ask == "source_location":
        project.fix("-std=c++20")
        spelling, alias = rng.choice([("direct", "#define %s std::source_location"),
                                      ("using", "using %s = std::source_location;"),
                                      ("typedef", "typedef std::source_location %s;"),
                                      ("derived", "struct %s : std::source_location {};")])
        before = f"#include <source_location>\n{alias % (it + '_type')}\n"
        path = f"{it}_type::current().file_name()"
    elif ask in ("lambda", "unnamed"):
        spelling, word = spell(rng, "__PRETTY_FUNCTION__")
        value = "auto %s = [] {};" if ask == "lambda" else "struct { int i; } %s = {};"
        project.fix("-std=c++20")
        before = (f"template <class T> constexpr const char *{it}_of(T) {{ return {word}; }}\n"
                  f"static constexpr {value % (it + '_value')}\n")
        path = f"{it}_of({it}_value)"
    elif ask == "default_argument":
        spelling, word = spell(rng, "__builtin_FILE")
        project.files[f"far/{it}.h"] = Text(
            f"constexpr const char *{it}_of(const char *f = {word}()) {{ return f; }}\n")
        before, path = f'#include "{it}.h"\n', f"{it}_of()"
    else:
        spelling, path = spell(rng, ask)
        path += "()" * (ask == "__builtin_FILE")

    uses = {"text": f"const char *{it}(void) {{ return {path}; }}",
            "length": f"unsigned long {it}(void) {{ return __builtin_strlen({path}); }}"}
    if project.cxx:
        fold = (f"constexpr unsigned {it}_hash(const char *s) "
                f"{{ return *s ? *s + 31u * {it}_hash(s + 1) : 0; }}\n"
                f"constexpr unsigned {it}_folded = {it}_hash({path});\n")
        uses["hash"] = f"{fold}unsigned {it} = {it}_folded;"
        uses["template"] = (f"{fold}template <unsigned N> int {it}_for() {{ return 1; }}\n"
                            f"int {it}() {{ return {it}_for<{it}_folded>(); }}")
        if project.compiler.device:
            uses["device"] = f"{fold}__attribute__((device)) unsigned {it} = {it}_folded;"
    use = rng.choice(sorted(uses))
    project.path_in_device_code |= use == "device"
    return ask, spelling, use, place(project, rng, before + uses[use])


def absolute_path(project, rng):
    """A source that spells out a path: into the first checkout, or into its own."""
    it = project.name("fixed")
    whose = rng.choice(["first", "first", "own"])
    folder = {"first": "$top/one/far", "own": "$root/far"}[whose]
    project.files[f"far/{it}.h"] = Text(header(it).template + rng.choice(
        ["", f"const char *{it}_file = __FILE__;\n", f"static int {it}_idle;\n"]))
    spelling = rng.choice(["whole", "whole", "macro", "built", "option"])
    name = f'"{folder}/{it}.h"' if spelling == "whole" else f"{it}_PATH"
    code = {"macro": f'#define {name} "{folder}/{it}.h"\n',
            "built": f"#define {it}_DIR {folder}\n#define {name} QUOTE({it}_DIR/{it}.h)\n"
            }.get(spelling, "")
    if spelling == "option":
        project.fix(f"-D{name}=QUOTE({folder}/{it}.h)" if project.compiler.name in ("gcc", "clang")
                    else f"-include {folder}/{it}.h")
    use = rng.choice(["include", "include", "has_include", "string"])
    if spelling == "option" and project.compiler.device:
        use, code = "forced", f"int {it} = {it}_value;"
    elif use == "include":
        code += f"#include {name}\nint {it} = {it}_value;"
    elif use == "has_include":
        code += f"#if __has_include({name})\nint {it} = 1;\n#endif"
    else:
        code += f"const char *{it} = {name};"
    place(project, rng, code)
    return whose, spelling, use


def unity(project, rng):
    """A file that only includes another by its checkout's path, which the assembler may read."""
    it = project.name("unity")
    project.files[f"far/{it}_part.h"] = Text(header(it).template + rng.choice(
        ["", "", f"const char *{it}_file = __FILE__;\n", "#warning from a part\n"]))
    project.files[f"far/{it}.h"] = Text(f'{NOTE}#include "$root/far/{it}_part.h"\n')
    project.code.append(f'#include "{it}.h"\nint {it} = {it}_value;')
    reads = project.compiler.name == "gcc" and rng.random() < 0.3
    if reads:
        project.code.append(f'__asm__(".pushsection .rodata; .inc" QUOTE(bin "{it}.h") '
                            '"; .popsection");')
    return ("read",) * reads


def line_directive(project, rng):
    it = project.name("made")
    names = ["grammar.y", "$top/one/left/grammar.y", "$root/far/one.h", "../far/two.h"]
    rng.shuffle(names)
    use = rng.choice([f"const char *{it} = __FILE__;", f"int {it}(void) {{ int idle; }}",
                      f"int {it} = __LINE__;"])
    form = rng.choice(["#line", "#line", "#"])
    return form, place(project, rng, f'{form} {{{{1|2}}}} "{{{{{"|".join(names)}}}}}"\n{use}')


def assembler_file(project, rng):
    name = project.name("blob") + ".dat"
    directive = rng.choice([".incbin", ".include"])
    folder = rng.choice(["", "$top/one/", "$root/"])
    for where in ("", "build/", "left/", "right/"):
        project.files[where + name] = Text(f".long {NUMBER}\n")
    project.code.append("#if !defined __CUDA_ARCH__ && !defined __HIP_DEVICE_COMPILE__\n"
                        f'__asm__(".pushsection .rodata\\n{directive} \\"{folder}{name}\\"\\n'
                        '.popsection");\n#endif')
    return directive, "absolute" if folder else "relative"


def twins(project, rng):
    """Two names that #pragma once may take for one header, by inode or by size, time and text."""
    it = project.name("twin")
    text = Text(f"#pragma once\n{NOTE}int JOIN({it}_, __COUNTER__) = 1;\n")
    kind, twin = rng.choice([("copy", text), ("link", Link(f"{it}_a.h")),
                             ("hard_link", Link(f"{it}_a.h", hard=True))])
    project.files[f"far/{it}_a.h"] = text
    project.files[f"far/{it}_b.h"] = twin
    project.code.append(f'#include "{it}_a.h"\n#include "{it}_b.h"')
    return (kind,)


def linked_header(project, rng):
    it = project.name("twin")
    for letter, pick in ("a", 0), ("c", 1):
        project.files[f"far/{it}_{letter}.h"] = header(it).with_pick(1, pick)
    project.files[f"far/{it}_b.h"] = Link(f"{it}_a.h")
    project.code.append(f'#include "{it}_b.h"\nint {it} = {it}_value;')
    return ()


def dependency(project, rng):
    name = project.name("grammar") + ".y"
    project.files[f"far/{name}"] = Text(NOTE)
    form, code = rng.choice([("pragma", f'#pragma GCC dependency "{name}"'),
                             ("_Pragma", f'_Pragma("GCC dependency \\"{name}\\"")')])
    return form, place(project, rng, code)


def time_macro(project, rng):
    # hipcc ignores SOURCE_DATE_EPOCH, and is too slow to give one __TIME__ twice.
    name = rng.choice(["__DATE__", "__TIMESTAMP__"]
                      + ["__TIME__"] * (project.compiler.name != "hipcc"))
    spelling, word = spell(rng, name)
    project.dial("SOURCE_DATE_EPOCH", "variable", "0", "90061", "1000000000", None)
    project.plain = False
    return name, spelling, place(project, rng, f"const char *{project.name('time')} = {word};")


def warning(project, rng):
    it = project.name("warn")
    kind, code = rng.choice([
        ("directive", "#warning {{this|that}} is old"),
        ("unused", f"int {it}(void) {{ {{{{| |\t}}}}int idle; return 1; }} {NOTE}"),
        ("deprecated", f"__attribute__((deprecated)) int {it}_old(void);\n"
                       f"int {it}(void) {{ return {it}_old(); }} {NOTE}"),
        ("indentation", f"int {it}(int x) {{\n  if (x)\n    x++;\n{{{{  |    }}}}x++;\n"
                        "  return x;\n}"),
        ("hidden", f"#define {it}_SAME(a, b) ((a) == (b))\n"
                   f"int {it}(int x) {{ return {{{{{it}_SAME(x, x)|((x) == (x))}}}}; }}"),
        ("names_path", '#pragma message("see $top/one/far/one.h")'),
        ("system", f"{{{{|#pragma GCC system_header}}}}\nstatic int {it}(void) {{ }}"),
    ])
    project.dial("warnings", "option", project.compiler.for_host("-Wall"), None)
    return kind, place(project, rng, code)


def standard_header(project, rng):
    name = rng.choice(["stddef.h", "stdint.h", "limits.h", "errno.h"])
    project.code.append(f"#include <{name}>")
    return (name,)


# With how often each is drawn.
FRAGMENTS = {macro: 8, idle_macro: 3, own_path: 8, absolute_path: 4, line_directive: 2,
             assembler_file: 1, twins: 2, linked_header: 2, dependency: 2, time_macro: 1,
             warning: 3, standard_header: 1, unity: 3}
