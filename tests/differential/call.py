"""Turns a project's dials into a command."""

import os
import shlex
from dataclasses import dataclass, replace
from string import Template


@dataclass(frozen=True)
class Call:
    argv: tuple
    directory: str
    variables: dict
    umask: int
    maps: tuple  # The options that `paths = relative` stands for, if it is set.

    def mapped(self):
        return replace(self, argv=self.argv[:1] + self.maps + self.argv[1:])

    def __str__(self):
        words = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        umask = f"umask {self.umask:03o}; " if self.umask != 0o022 else ""
        words.append(shlex.join(self.argv))
        return f"cd {shlex.quote(self.directory)}; {umask}{' '.join(words)}"


def kind_of_map(argv, folder):
    """A kind of map that the call itself gives for this folder is left to it."""
    file, debug, macro = (f"-f{kind}-prefix-map={folder}=" in " ".join(argv)
                          for kind in ("file", "debug", "macro"))
    if file or debug and macro:
        return None
    return "macro" if debug else "debug" if macro else "file"


def relative_maps(project, argv, root, directory, source):
    """The root becomes ".", and so does the build folder unless the source is named from there.
    Behind a link, the directory's real name does too."""
    folders = [root] + [directory] * (directory != root and os.path.isabs(source))
    if os.path.realpath(directory) != directory:
        folders.append(os.path.realpath(directory))
    return tuple(project.compiler.for_host(f"-f{kind}-prefix-map={folder}=.")
                 for folder in sorted(folders, key=len) if (kind := kind_of_map(argv, folder)))


def make_call(project):
    settings = project.settings
    root = project.tree.path(settings.get("entrance", "") + settings["checkout"])
    inside = settings["directory"].replace("$sub", settings["sub"])
    directory = os.path.normpath(os.path.join(root, inside))
    up = "" if inside == "." else "../"
    to_root = {"absolute": root + "/", "relative": up,
               "dotted": f"./{up}far/../"}[settings["spelling"]]

    def fill(text):
        return Template(text).safe_substitute(top=project.tree.top, root=root, to_root=to_root,
                                              sub=settings["sub"])

    def turned(kind):
        return [(name, settings[name]) for name, dial in project.dials.items()
                if dial.kind == kind and settings[name] is not None]

    def words(kind):
        return [fill(word) for _, value in turned(kind) for word in shlex.split(value)]

    source = f"{to_root}{settings['sub']}/{project.source}"
    if inside == settings["sub"] and settings["spelling"] == "relative":
        source = project.source
    output = ["-o", fill(settings["output"])] if settings["output"] else []
    argv = [fill(settings["program"]), *project.compiler.fixed, *words("option"),
            *settings["mode"].split(), source, *output, *words("last")]
    variables = dict(line.split("=", 1) for name, value in turned("variable")
                     for line in fill(f"{name}={value}").split("\n"))
    relative = variables.get("CUBBY_PATHS") == "relative"
    return Call(tuple(argv), directory, variables, settings.get("umask", 0o022),
                relative_maps(project, argv, root, directory, source) if relative else ())
