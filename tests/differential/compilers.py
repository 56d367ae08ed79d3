"""What the generator knows of each compiler."""

import shutil
from dataclasses import dataclass


@dataclass(frozen=True)
class Compiler:
    name: str
    suffixes: tuple  # Of sources. A repeated one is drawn more often.
    front_end: str  # Decides which pragmas and built-ins a source may use.
    help_commands: tuple
    flags: tuple  # Everyday options, each of which must leave a call cacheable.
    variables: tuple  # (name, value...) of variables that the driver reads.
    valued: tuple  # Options that need a value.
    fixed: tuple = ()
    device: bool = False

    def program(self, cxx):
        return {"gcc": "g++", "clang": "clang++"}.get(self.name, self.name) if cxx else self.name

    def for_host(self, option):
        """Spells one of gcc's options for this driver."""
        return f"-Xcompiler={option}" if self.name == "nvcc" else option


HOST_FLAGS = ("-O2", "-g", "-Wall", "-Werror", "-Wextra", "-DEXTRA=1", "-DUNUSED", "-fPIC",
              "-ffunction-sections", "-g3", "-pedantic", "-fdiagnostics-color=always", "-w")
HOST_VALUED = ("-MF", "-MT", "-MQ", "-I", "-o", "-D", "-U", "-include", "-isystem", "-x",
               "-Xassembler", "-Xpreprocessor")
SEARCH_VARIABLES = (
    ("CPATH", "$root/middle", "${to_root}near", ":"),
    ("C_INCLUDE_PATH", "$root/middle"),
    ("CPLUS_INCLUDE_PATH", "$root/middle"),
    ("SOURCE_DATE_EPOCH", "0", "86400", "soon"),
    ("LC_ALL", "C", "C.UTF-8"),
    ("TERM", "xterm", "dumb"),
)
GCC_VARIABLES = SEARCH_VARIABLES + (
    ("GCC_COLORS", "", "warning=01;32"),
    ("DEPENDENCIES_OUTPUT", "listed.d", "listed.d target"),
    ("SUNPRO_DEPENDENCIES", "listed.d"),
    ("GCC_COMPARE_DEBUG", "1", "0"),
    ("GCC_EXTRA_DIAGNOSTIC_OUTPUT", "fixits-v2"),
    ("COLUMNS", "30", "200"),
)
# A value may go on with further assignments.
CLANG_VARIABLES = SEARCH_VARIABLES + (
    ("CCC_OVERRIDE_OPTIONS", "+-DEXTRA=2", "#+-O1", "#x-Wall"),
    ("CC_PRINT_OPTIONS", "1", "1\nCC_PRINT_OPTIONS_FILE=options.log"),
    ("CC_PRINT_HEADERS", "1", "1\nCC_PRINT_HEADERS_FILE=headers.log"),
    ("CC_LOG_DIAGNOSTICS", "1", "1\nCC_LOG_DIAGNOSTICS_FILE=diagnostics.log"),
    ("CC_PRINT_PROC_STAT", "1\nCC_PRINT_PROC_STAT_FILE=usage.measured"),
    ("RC_DEBUG_OPTIONS", "1"),
)

COMPILERS = {compiler.name: compiler for compiler in (
    Compiler(
        "gcc", (".c", ".cc", ".cc"), "gcc",
        help_commands=(("gcc", "--help"),) + tuple(
            ("gcc", f"--help={topic}")
            for topic in ("common", "optimizers", "warnings", "target", "c", "c++", "params")),
        flags=HOST_FLAGS + ("-frecord-gcc-switches", "-Wunused-macros"),
        variables=GCC_VARIABLES, valued=HOST_VALUED + ("--param", "-dumpbase")),
    Compiler(
        "clang", (".c", ".cc", ".cc"), "clang",
        help_commands=(("clang", "--help"),),
        flags=HOST_FLAGS + ("-Weverything", "-Wunused-macros"),
        variables=CLANG_VARIABLES, valued=HOST_VALUED + ("-Xclang", "-mllvm", "-MJ")),
    Compiler(
        "hipcc", (".hip", ".hip", ".cpp"), "clang",
        help_commands=(("hipcc", "--offload-arch=gfx906", "--help"),),
        # The unit's id is one of the documented differences, unless the command gives it.
        flags=("-O1", "-g", "-Wall", "-Werror", "-DEXTRA=1", "-DUNUSED", "-fPIC", "-ffast-math",
               "--offload-arch=gfx90a", "-fgpu-rdc -cuid=given"),
        variables=CLANG_VARIABLES + (("HIPCC_COMPILE_FLAGS_APPEND", "-DEXTRA=3", "-O1"),
                                     ("HIPCC_VERBOSE", "1", "2", "4"),
                                     ("HIP_COMPILE_CXX_AS_HIP", "0", "1")),
        valued=HOST_VALUED, fixed=("--offload-arch=gfx906",), device=True),
    Compiler(
        "nvcc", (".cu",), "edg",
        help_commands=(("nvcc", "--help"),),
        flags=("-O2", "-DEXTRA=1", "-DUNUSED", "-Xcompiler=-Wextra", "-Xcompiler=-fPIC",
               "--use_fast_math", "-lineinfo", "-g", "-rdc=true", "-Xptxas=-v",
               "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90"),
        variables=SEARCH_VARIABLES + (("NVCC_PREPEND_FLAGS", "-DEXTRA=2", "-O1"),
                                      ("NVCC_APPEND_FLAGS", "-DEXTRA=3", "--use_fast_math"),
                                      ("PTXAS_FLAGS", "-O1", "-v"),
                                      ("INCLUDES", "-I$root/middle"),
                                      ("NVCC_CCBIN", "g++", "gcc")),
        valued=("-MF", "-MT", "-I", "-o", "-D", "-Xcompiler", "-Xptxas", "-arch", "-include"),
        device=True),
)}


def installed(*programs):
    """The paths of those that are on PATH."""
    return [path for path in map(shutil.which, programs) if path]
