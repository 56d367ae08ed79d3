"""The ways in which a project's calls vary. Each project has only a few of them, so that its
rounds come back to the same ones."""

import os

from compilers import installed
from project import SUBS, Link, Text
from wrappers import write_wrapper


def base(project, rng):
    def some(name, *values):
        values = rng.sample(values, len(values))
        project.dial(name, "choice", *values[:rng.choice([1, len(values)])])

    project.dial("checkout", "choice", *project.checkouts)
    project.dial("sub", "choice", *SUBS)
    some("directory", ".", ".", "build", "$sub")
    some("spelling", "absolute", "absolute", "absolute", "relative", "relative", "dotted")
    project.dial("program", "choice", project.compiler.program(project.cxx))
    project.dial("mode", "choice", "-c")
    project.dial("output", "choice", "unit.o")
    project.dial("search", "option", "-I${to_root}near -I${to_root}far")
    if rng.random() < 0.5:
        project.fix("-MD -MF unit.d")


def linked_checkouts(project, rng):
    """Each checkout may also be entered through a link."""
    for checkout in project.checkouts:
        project.tree.write(f"to-{checkout}", Link(checkout))
    project.dial("entrance", "choice", "", "to-")


def everyday_flags(project, rng):
    for flag in rng.sample(project.compiler.flags, 3):
        project.dial(flag, "option", None, flag)


def debug_information(project, rng):
    project.dial("debug", "option", "-g", None)


def debug_options(project, rng):
    """Options that turn debug information off again, split it, or choose its directory."""
    choices = ["-g -g0", "-g0 -g", "-g3 -g0 -gdwarf-4", "-g3", "-g -gz", "-g -gsplit-dwarf",
               "-gsplit-dwarf -g0"]
    if project.compiler.front_end == "clang":
        choices += [f"-g -f{kind}-compilation-dir={folder}"
                    for kind in ("debug", "file") for folder in (".", "$root", "$top/one")]
    words = [" ".join(map(project.compiler.for_host, choice.split()))
             for choice in rng.sample(choices, 3)]
    project.dial("debug options", "option", *words, plain=False)


def outputs(project, rng):
    project.dial("output", "choice", "unit.o", "other.o", "${to_root}out/unit.o", "./unit.o", None)
    project.dial("dependencies", "option", None, "-MD", "-MMD", "-MD -MP", "-MD -MT target",
                 "-MMD -MF ${to_root}out/listed.d")
    project.dial("umask", "choice", 0o022, 0o077, 0o002)


def modes(project, rng):
    others = {"nvcc": ("-ptx", "-cubin", "-fatbin", "-dc"),
              "hipcc": ("--genco", "--cuda-device-only -c", "--cuda-host-only -c")}
    project.dial("mode", "choice", "-c",
                 *others.get(project.compiler.name, ("-S", "-E", "-fsyntax-only")))
    project.plain = False


def search_options(project, rng):
    forms = ["-I@middle", "-isystem @middle", "-isystem @far", "-I@far", "-I@absent", "-I.",
             "-I$top/one/far", "-I@far/one.h", "-isystem @far/one.h", "-I@near/../middle/"]
    if project.compiler.name != "nvcc":
        forms += ["-iquote @middle", "-idirafter @middle", "-iprefix @ -iwithprefix middle"]
    project.dial("more search", "option", None,
                 *(form.replace("@", "${to_root}./" if " @ " in form else "${to_root}")
                   for form in rng.sample(forms, 4)))
    if project.compiler.name == "gcc" and rng.random() < 0.4:
        project.dial("split search", "option", None, "-I- -I${to_root}$sub -I${to_root}far",
                     plain=False)


def prefix_maps(project, rng):
    kind = rng.choice(["file", "file", "macro", "macro", "debug"])
    pairs = ["$root=.", "$root=/old", "$root=/new", "$top/one=/old", "$root/$sub=/old", "$top=",
             "$root/le=/cut", "left=right", "$root/far=$root/near"]
    project.dial(f"{kind} map", "option",
                 *(project.compiler.for_host(f"-f{kind}-prefix-map={pair}")
                   for pair in rng.sample(pairs, 3)), None)


def relative_paths(project, rng):
    project.dial("CUBBY_PATHS", "variable", "relative", "relative", None)


def options_with_paths(project, rng):
    """Options that select files by their path, or put paths or the command into an output."""
    choices = ["-fsanitize=undefined", "-fsanitize=address", "--coverage -frandom-seed=1",
               "-flto -frandom-seed=1", "-fstack-usage", "-g -gsplit-dwarf"]
    if project.compiler.front_end == "clang":
        project.files["far/list.txt"] = Text("src:*{{left|right|one/|two/}}*\n")
        choices += ["-fsanitize=undefined -fsanitize-ignorelist=${to_root}far/list.txt",
                    "-fprofile-instr-generate -fprofile-list=${to_root}far/list.txt",
                    "--coverage -fprofile-exclude-files=left", "-frecord-command-line",
                    "-g -grecord-command-line", "-g -fdebug-compilation-dir=.",
                    "--system-header-prefix=one", "-fprofile-instr-generate -fcoverage-mapping",
                    "--serialize-diagnostics unit.dia -Lunused", "-MJ unit.json",
                    "-flto=thin", "-g -flto",
                    "-O1 -funique-internal-linkage-names", "-g -gdwarf-5 -gembed-source"]
    else:
        choices += [f"-finstrument-functions -finstrument-functions-exclude-file-list={part}"
                    for part in ("left", "one/", "right")]
        choices += ["--coverage -frandom-seed=1 -fprofile-exclude-files=left", "-fcallgraph-info",
                    "-g -grecord-gcc-switches", "-O2 -fopt-info-all=notes.txt"]
    words = [" ".join(map(project.compiler.for_host, choice.split()))
             for choice in rng.sample(choices, 2)]
    project.dial("path options", "option", words[0], None, words[1], plain=False)


def driver_variables(project, rng):
    for name, *values in rng.sample(project.compiler.variables, 3):
        project.dial(name, "variable", None, *values, plain=False)


def missing_values(project, rng):
    project.dial("last", "last", None, *rng.sample(project.compiler.valued, 4), plain=False)


def response_file(project, rng):
    project.files["far/options.rsp"] = Text("{{-DEXTRA=5|-DEXTRA=6|-O1|-DUNUSED}}\n")
    project.fix(("--options-file " if project.compiler.name == "nvcc" else "@")
                + "${to_root}far/options.rsp")
    project.plain = False


def help_options(project, rng):
    """Marks the project for changes.draw_option."""
    project.dial("drawn", "option", None, plain=False)
    project.dial("drawn too", "option", None, plain=False)


def cubby_settings(project, rng):
    name, value = rng.choice([("OBSERVE", "ptrace"), ("CHECK", "contents"), ("VERIFY", "1"),
                              ("RELAX", "system_libraries")])
    project.dial(f"CUBBY_{name}", "variable", value, value, None)
    return (name.lower(),)


def toolchains(project, rng):
    """One name that leads now to this compiler and now to that one."""
    name = "g++" if project.cxx else "gcc"
    programs = installed(name, f"{name}-11", f"{name}-12")
    if project.compiler.name == "nvcc":
        project.fix("-ccbin $top/bin/g++")
    elif project.compiler.name == "hipcc":
        return
    else:
        clang = installed("clang++" if project.cxx else "clang")
        programs = programs + clang if project.compiler.name == "gcc" else clang + programs[:1]
        name = "c++" if project.cxx else "cc"
        project.dial("program", "choice", f"$top/bin/{name}")
    os.makedirs(project.tree.path("bin"))
    project.dial("toolchain", "choice", *((f"bin/{name}", path) for path in programs))


def wrapper(project, rng):
    if project.compiler.name == "nvcc" and rng.random() < 0.5:
        path, does = write_wrapper(project, rng, "g++")
        project.dial("host wrapper", "option", f"-ccbin {path}", plain=False)
        return ("ccbin", *does)
    path, does = write_wrapper(project, rng, project.compiler.program(project.cxx))
    project.dial("program", "choice", path)
    return does


# With how often each is drawn.
DIALS = {everyday_flags: 6, debug_information: 2, outputs: 3, modes: 1, search_options: 3,
         prefix_maps: 4, relative_paths: 4, options_with_paths: 4, driver_variables: 3,
         missing_values: 1, response_file: 1, help_options: 7, cubby_settings: 4, toolchains: 2,
         wrapper: 5, linked_checkouts: 2, debug_options: 3}
