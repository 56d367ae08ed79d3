"""Decides whether a result through Cubby is the bare compiler's.

Equal bytes need no excuse. Anything else must be covered by one of the allowances here, each of
which is counted: a difference that docs/keys.md documents, or one between two bare runs.
"""

import difflib
import re
import stat

import elf
from help_options import MEASURING

BARE_REPEATS = 3

# The names that drivers give their temporary files, and Cubby's fixed ones for them.
TEMPORARY = re.compile(rb"(?<=/tmp/cc)\w{6}|(?<=-)[0-9a-f]{6}(?=[./\"-])")
NVCC_TEMPORARY = re.compile(rb"(?:/[\w./-]*/tmp/)?tmpxft_[0-9a-f]{8}_[0-9a-f]{8}(?:-\d+_?)?"
                            rb"|/\.cubby/tmp/|/[\w./-]*/tmp/cubby-\w{6}/"
                            rb"|\.compute_\d+(?=\.cudafe1\.)")
# In a compile that is cached only as a whole, nvcc names the files there by its process id.
SCRATCH = re.compile(rb"(?<=/tmp/cubby-)\w{6}(?=/)|(?<=tmpxft_)[0-9a-f]{8}")
TOOLS_TMPDIR = re.compile(rb"(?<=/tmp)/cubby-\w{6}/tmp\b")
MODULE_ID = re.compile(rb"(?<=_)[0-9a-f]{8}_\d+_unit_cu_\w*")
COUNTED_MODULE_ID = re.compile(rb"\d+(_INTERNAL_|_GLOBAL__N__)ID")
RANDOM_SECTION = re.compile(r"^(\.gnu\.lto_.*)\.[0-9a-f]+$")

# Where nvcc's module id, its temporary names and a source's time and size lie, partly compressed.
NVCC_DEVICE_CODE = re.compile(r"\.(cubin|fatbin|ptx|ltoir|optixir)(:|$)|:(\.rela)?"
                              r"(\.nv_fatbin|__nv_relfatbin|__nv_module_id|\.nvFatBinSegment)")
NVCC_NAMES = re.compile(r":(\.rela)?(\.symtab|\.debug_|\.rodata|\.text$|\.data|\.gnu\.lto_)")
NVCC_SHOWS_NAMES = re.compile(r"^(-g|-G|-lineinfo|-dc|-rdc=true|--(device-)?debug|--device-c"
                              r"|--generate-line-info|--relocatable-device-code|--dlink-time-opt"
                              r"|--lto(ir)?|--optix-ir|--extensible-whole-program"
                              r"|-Xcompiler=(-g|-fsanitize|--coverage|-flto).*)$")


def parts_of(result):
    parts = {"exit code": b"%r" % result.code, "stdout": result.stdout, "stderr": result.stderr}
    for name, file in result.files.items():
        parts[f"{name}:mode"] = b"%o" % file.mode if file else b"removed"
        sections = file and elf.sections(file.data)
        for section, body in sections or ():
            part = name + ":" + RANDOM_SECTION.sub(r"\1", section)
            parts[part] = parts.get(part, b"") + body
        if file and not sections:
            parts[name] = file.data
    return parts


def unwrap_lines(name, data):
    if not name.endswith(".d"):
        return data
    return re.sub(rb" +\\\n +", b" ", data)


def hide_temporaries(name, data):
    return TEMPORARY.sub(b"", TOOLS_TMPDIR.sub(b"", data))


def hide_scratch(name, data):
    return SCRATCH.sub(b"", data)


def hide_nvcc_names(name, data):
    data = MODULE_ID.sub(b"ID", NVCC_TEMPORARY.sub(b"", TOOLS_TMPDIR.sub(b"", data)))
    return COUNTED_MODULE_ID.sub(rb"\1ID", data)


def differing(left, right):
    return {name for name in left.keys() | right.keys() if left.get(name) != right.get(name)}


def describe(name, want, got):
    if want is None or got is None:
        return f"{name}: only {'through Cubby' if want is None else 'bare'}"
    lines = [re.findall(r"[ -~]{3,}" if b"\0" in want + got else r".+", side.decode("latin-1"))
             for side in (want, got)]
    diff = list(difflib.unified_diff(*lines, lineterm="", n=0))[2:12]
    return "\n    ".join([f"{name}: bare (-) has {len(want)} bytes, Cubby (+) {len(got)}"]
                         + [line[:300] for line in diff])


class Reference:
    """A bare result. `run_bare` gets another, and `run_cold` one from Cubby with nothing cached."""

    def __init__(self, call, project, existing, run_bare, run_cold):
        self.call, self.project, self.existing = call, project, existing
        self.nvcc = project.compiler.name == "nvcc"
        self.run_bare, self.run_cold = run_bare, run_cold
        self.result = run_bare()
        self.repeats, self.most_repeats, self.cold = [], BARE_REPEATS, None

    def normalisers(self, relocated):
        return ([("nvcc's temporary names and module id", hide_nvcc_names)] * self.nvcc
                + [("line breaks of a relocated dependency file", unwrap_lines)] * relocated)

    def parts(self, result, normalisers):
        parts = parts_of(result)
        for _, normalise in normalisers:
            parts = {name: normalise(name, data) for name, data in parts.items()}
        return parts

    def unrepeatable(self, normalisers, suspects):
        """The parts in which bare runs differ. It runs no more once it has all of `suspects`."""
        first, found = self.parts(self.result, normalisers), set()
        for i in range(self.most_repeats):
            if i == len(self.repeats):
                self.repeats.append(self.run_bare())
            found |= differing(first, self.parts(self.repeats[i], normalisers))
            if found and suspects <= found:
                break
        return found

    def is_repeatable(self):
        return not self.unrepeatable(self.normalisers(False), set())

    def judge(self, result, relocated):
        """Returns the faults, as a dict from a part's name to a description, and the allowances
        that were needed, as a dict from their names to parts."""
        if result == self.result:
            return {}, {}
        # Only a bare run after this result can show that the clock has moved on.
        self.most_repeats = len(self.repeats) + BARE_REPEATS
        used, allowances = [], {}
        want, got = parts_of(self.result), parts_of(result)
        wrong = differing(want, got)
        if not wrong and not self.nvcc:
            if any(other != self.result for other in self.repeats or [self.run_bare()]):
                return {}, {"bare runs differ": {"layout"}}
            return {"layout": "equal sections lie otherwise in the object"}, {}

        def normalise(allowance, normaliser):
            nonlocal want, got
            used.append((allowance, normaliser))
            want, got = self.parts(self.result, used), self.parts(result, used)
            excuse(allowance, wrong - differing(want, got))

        def excuse(allowance, names):
            if wrong & names:
                allowances[allowance] = wrong & names
                wrong.difference_update(names)

        for normaliser in self.normalisers(relocated):
            normalise(*normaliser)
        excuse("the mode of an output that was replaced", self.replaced(wrong, want, got))
        excuse("measurements", self.measured(wrong, want, got))
        if wrong and self.nvcc:
            excuse("a wrapper behind -ccbin ran again after an error", self.ran_again(want, got))
            excuse("nvcc's documented differences, equal to an uncached Cubby's",
                   self.as_when_cold(wrong, result))
        if wrong and self.unrepeatable(used, wrong):
            normalise("temporary names", hide_temporaries)
            excuse("bare runs differ", self.unrepeatable(used, wrong) & got.keys() if wrong
                   else set())
        return {name: describe(name, want.get(name), got.get(name))
                for name in sorted(wrong)}, allowances

    def replaced(self, wrong, want, got):
        """A compiler that writes into an existing file keeps its mode. Cubby makes a new file."""
        fresh = b"%o" % (stat.S_IFREG | 0o666 & ~self.call.umask)
        return {part for part in wrong if part.endswith(":mode") and got.get(part) == fresh
                and (before := self.existing.get(part[:-len(":mode")]))
                and want.get(part) == b"%o" % before.mode}

    def measured(self, wrong, want, got):
        """Reports of times may agree by chance, so bare runs cannot tell. Both sides must have
        one."""
        measuring = any(MEASURING.search(word) for word in self.call.argv)
        return {name for name in wrong if want.get(name) and got.get(name)
                and name != "exit code" and ":" not in name
                and (measuring and not name.endswith(".d")
                     or name.endswith(".measured")
                     and want[name].count(b"\n") == got[name].count(b"\n"))}

    def ran_again(self, want, got):
        """After a failed step the original command runs, and with it the host compiler."""
        counted = "wrap/runs"
        again = (self.result.code != 0 and "-ccbin" in self.call.argv
                 and 0 < len(want.get(counted, b"")) < len(got.get(counted, b""))
                 <= 2 * len(want[counted]))
        return {counted} if again else set()

    def as_when_cold(self, wrong, result):
        """Where nvcc's output is documented to differ, it must at least not be stale."""
        shows_names = any(NVCC_SHOWS_NAMES.match(word) for word in self.call.argv)
        # cicc takes no prefix map, so bare nvcc cannot show what `paths = relative` gives there.
        maps_device = self.call.maps and self.project.path_in_device_code
        names = {name for name in wrong
                 if (shows_names or maps_device) and NVCC_DEVICE_CODE.search(name)
                 or shows_names and NVCC_NAMES.search(name)}
        if names and not self.cold:
            self.cold = self.run_cold()
        # A sanitizer names the scratch folder, as it does bare nvcc's temporary files.
        hidden = [("", hide_scratch)]
        return names and names - differing(self.parts(self.cold, hidden),
                                           self.parts(result, hidden))
