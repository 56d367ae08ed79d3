"""Runs a command, collects all that it shows, and puts the tree back as it was."""

import os
import shutil
import signal
import stat
import subprocess
from dataclasses import dataclass

PATIENCE = 300  # Seconds, after which a command counts as hung.


@dataclass(frozen=True)
class File:
    mode: int
    data: bytes  # A link's target; nothing for a folder.


@dataclass(frozen=True)
class Result:
    code: object  # The exit code, or "hung".
    stdout: bytes
    stderr: bytes
    files: dict  # What was written, by name. None for a file that was removed.


def scan(top, folder=""):
    stamps = {}
    with os.scandir(os.path.join(top, folder)) as entries:
        for entry in entries:
            name, status = folder + entry.name, entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                stamps[name] = (status.st_mode,)
                stamps.update(scan(top, name + "/"))
            else:
                stamps[name] = (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns)
    return stamps


def read(path, mode):
    if stat.S_ISLNK(mode):
        return File(mode, os.fsencode(os.readlink(path)))
    if not stat.S_ISREG(mode):
        return File(mode, b"")
    with open(path, "rb") as file:
        return File(mode, file.read())


def put(path, file):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
    if file is None:
        return
    if stat.S_ISDIR(file.mode):
        os.mkdir(path)
    elif stat.S_ISLNK(file.mode):
        os.symlink(os.fsdecode(file.data), path)
    else:
        with open(path, "wb") as out:
            out.write(file.data)
        os.chmod(path, stat.S_IMODE(file.mode))


def execute(call, environment, launcher=()):
    environment = {**environment, **call.variables, "PWD": call.directory}
    with subprocess.Popen([*launcher, *call.argv], cwd=call.directory, env=environment,
                          umask=call.umask, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            stdout, stderr = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return "hung", b"", b""
    return process.returncode, stdout, stderr


class Bench:
    """The tree as a round finds it. Every side runs in the same place on the same inodes, since
    paths and stamps are among the things under test."""

    def __init__(self, top):
        self.top = top
        self.stamps = scan(top)
        self.files = {name: read(os.path.join(top, name), stamp[0])
                      for name, stamp in self.stamps.items()}

    def run(self, call, environment, launcher=()):
        shown = execute(call, environment, launcher)
        after = scan(self.top)
        written = {name: read(os.path.join(self.top, name), after[name][0])
                   if name in after else None
                   for name in sorted(after.keys() | self.stamps.keys())
                   if after.get(name) != self.stamps.get(name)}
        for name in written:
            self.put_back(name)
        if written.keys() & self.stamps.keys():
            self.stamps = scan(self.top)
        return Result(*shown, written)

    def put_back(self, name):
        path, file = os.path.join(self.top, name), self.files.get(name)
        put(path, file)
        if file and stat.S_ISREG(file.mode):
            os.utime(path, ns=(self.stamps[name][3],) * 2)

    def leave(self, result):
        """Leaves a command's new files in place, for the next round to find."""
        for name, file in result.files.items():
            if name not in self.stamps:
                put(os.path.join(self.top, name), file)
                if stat.S_ISREG(file.mode):
                    # Older than any rewrite, which then shows within one tick of the clock too.
                    os.utime(os.path.join(self.top, name), (1, 1))
