"""A generated project: equal checkouts of a few files, and the dials that make a call.

A file's text is a template in which {{a|b|c}} is a slot that holds one of these. An edit changes a
slot. A dial is the same for a call: one of several options, values of a variable, or places.

Texts and values may hold $top, the folder of the checkouts, and $root, the checkout at hand. Values
may also hold $to_root, the way from the directory to the root as the call spells it, and $sub.
"""

import os
import re
from dataclasses import dataclass, replace
from string import Template

SLOT = re.compile(r"\{\{(.*?)\}\}(?!\})", re.DOTALL)
NUMBER = "{{101|202|303|404|505}}"
SUBS = ("left", "right")
LONG_AGO = 1_000_000_000


@dataclass(frozen=True)
class Text:
    template: str
    picks: tuple = ()  # For each slot, which choice it holds. Empty means the first of each.

    def slots(self):
        return [slot.split("|") for slot in SLOT.findall(self.template)]

    def held(self):
        return self.picks or (0,) * len(self.slots())

    def with_pick(self, slot, pick):
        held = self.held()
        return replace(self, picks=held[:slot] + (pick,) + held[slot + 1:])

    def render(self):
        held = iter(self.held())
        return SLOT.sub(lambda slot: slot.group(1).split("|")[next(held)], self.template)


@dataclass(frozen=True)
class Link:
    target: str
    hard: bool = False


@dataclass(frozen=True)
class Dial:
    kind: str  # option, last (an option at the very end), variable, or choice (read by name)
    values: tuple  # The first one compiles. None leaves the option or variable out.
    plain: bool = True  # Whether a call is sure to be cacheable with any of the values.


class Tree:
    """The files below `top`, as the test last wrote them."""

    def __init__(self, top):
        self.top = top
        self.files = {}

    def path(self, name):
        return os.path.join(self.top, name)

    def write(self, name, entry, in_place=False, mtime=None):
        path = self.path(name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if isinstance(entry, Link):
            target = os.path.join(os.path.dirname(path), entry.target)
            self.remove(name)
            if entry.hard and os.path.isfile(target):
                os.link(target, path)
            else:
                os.symlink(entry.target, path)
        else:
            in_place = in_place and isinstance(self.files.get(name), Text) and os.path.exists(path)
            text = Template(entry.render()).safe_substitute(
                top=self.top, root=self.path(name.split("/")[0]))
            with open(path if in_place else path + ".new", "r+" if in_place else "w") as file:
                file.write(text)
                file.truncate()
            if not in_place:
                os.chmod(path + ".new", 0o755 if text.startswith("#!") else 0o644)
                os.replace(path + ".new", path)
            if mtime is not None:
                os.utime(path, ns=(mtime, mtime))
        self.files[name] = entry

    def remove(self, name):
        self.files.pop(name, None)
        if os.path.lexists(self.path(name)):
            os.unlink(self.path(name))

    def go_back_to(self, files):
        """Rewrites only the files that differ."""
        for name in sorted(self.files.keys() - files.keys()):
            self.remove(name)
        for name, entry in files.items():
            if self.files.get(name) != entry:
                self.write(name, entry)


class Project:
    def __init__(self, rng, compiler, top):
        self.compiler = compiler
        self.suffix = rng.choice(compiler.suffixes)
        self.cxx = self.suffix != ".c"
        # hipcc and nvcc hand some of their arguments to a shell, which splits them.
        seconds = ["two", "two", "two", "one-more"] + ["two too"] * (not compiler.device)
        self.checkouts = ["one", rng.choice(seconds)]
        self.tree = Tree(top)
        self.source = "unit" + self.suffix
        self.code = []  # The source's parts, until lay_out.
        self.files = {}  # By their names in each checkout, likewise.
        self.dials = {}
        self.settings = {}  # What each dial is turned to.
        self.features = []
        self.path_in_device_code = False
        self.plain = True
        self.names = 0

    def name(self, stem):
        """An identifier that no other fragment has."""
        self.names += 1
        return f"{stem}{self.names}"

    def dial(self, name, kind, *values, plain=True):
        self.dials[name] = Dial(kind, values, plain)
        self.settings[name] = values[0]

    def fix(self, option):
        self.dial(option, "option", option)

    def beside_source(self, name, entry):
        for sub in SUBS:
            self.files[f"{sub}/{name}"] = entry

    def lay_out(self):
        self.beside_source(self.source, Text("\n".join(self.code) + "\n"))
        for checkout in self.checkouts:
            for folder in (".git", "near", "middle", "out"):
                os.makedirs(self.tree.path(f"{checkout}/{folder}"))
            for name, entry in self.files.items():
                self.tree.write(f"{checkout}/{name}", entry, mtime=LONG_AGO * 10**9)

    def is_plain(self):
        return self.plain and all(dial.plain or self.settings[name] is None
                                  for name, dial in self.dials.items())
