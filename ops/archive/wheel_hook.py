"""Fills the wheel from a release archive: the one that ARCHIVE names, or else a new one.

An installer puts a wheel's data into PREFIX, so the environment gets the archive's own layout. The
programs are data too: uv may only link to the unpacked wheel, and they must find their libraries
there as well.
"""
import os
import pathlib
import subprocess
import tempfile

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The systemd unit names /usr/local, and is of no use in an environment.
FOLDERS = ["bin", "lib/cubby", "libexec", "share"]


class ArchiveHook(BuildHookInterface):
    def initialize(self, version, build_data):
        archive = os.environ.get("ARCHIVE") or subprocess.run(
            [pathlib.Path(self.root, "ops/release")], stdout=subprocess.PIPE, text=True, check=True
        ).stdout.strip()
        self.unpacked = tempfile.TemporaryDirectory()
        subprocess.run(["tar", "-xzf", archive, "-C", self.unpacked.name], check=True)
        (top,) = pathlib.Path(self.unpacked.name).iterdir()

        release, _, processor = top.name.partition("-linux-")
        if release != f"cubby-{self.metadata.version}":
            raise ValueError(f"{archive} is not release {self.metadata.version}, as this source is")
        build_data["tag"] = f"py3-none-manylinux_2_28_{processor}"
        build_data["pure_python"] = False
        for folder in FOLDERS:
            build_data["force_include"][str(top / folder)] = f"{release}.data/data/{folder}"

    def finalize(self, version, build_data, artifact_path):
        self.unpacked.cleanup()
