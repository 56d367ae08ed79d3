#!/usr/bin/env python3
"""Runs the files of ops/ci in the current directory, in the way that their systems do.

    ci_runner.py github SCRIPT     the action, a step with the script, and the action's post step
    ci_runner.py gitlab SCRIPT     a job that extends the template; TEST_SHELL names its shell
    ci_runner.py docker STATE      the Dockerfile on this system, with its cache mounts in STATE

The inputs of the first two are the variables ARCHIVE, SHA256, REQUIRED and PACK. With CACHE, that
folder stands in for actions/cache in github-pack.yml, or is the Dockerfile's old-pack and output.
"""
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

CI = Path(__file__).resolve().parents[2] / "ops/ci"


def assignments(path):
    pattern = r"^(\w+)<<(.+)\n((?s:.*?))\n\2$"
    return {name: value for name, _, value in re.findall(pattern, path.read_text(), re.M)}


def cached_path(scratch):
    steps = yaml.safe_load((CI / "github-pack.yml").read_text())["jobs"]["build"]["steps"]
    cache, cubby = steps[1:3]
    assert cache["uses"].startswith("actions/cache@") and cubby["uses"].endswith("/cubby")
    return Path(cache["with"]["path"].replace("${{ runner.temp }}", str(scratch)))


def github(script, scratch):
    action = yaml.safe_load((CI / "action/action.yml").read_text())
    assert action["runs"]["post-if"] == "always()"
    inputs = {
        f"INPUT_{name.upper()}": os.environ.get(name.upper(), about["default"])
        for name, about in action["inputs"].items()
    }
    files = {name: scratch / name for name in ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE")}
    for file in files.values():
        file.touch()
    env = {**os.environ, **files, "RUNNER_TEMP": scratch}

    def step(name, more):
        command = ["node", CI / "action" / action["runs"][name]]
        return subprocess.call(command, env={**env, **inputs, **more})

    kept, path = Path(os.environ.get("CACHE", scratch), "kept"), cached_path(scratch)
    if kept.exists():
        shutil.copy(kept, path)
    status = step("main", {})
    env.update(assignments(files["GITHUB_ENV"]))
    env["PATH"] = ":".join(files["GITHUB_PATH"].read_text().splitlines()[::-1] + [env["PATH"]])
    status = status or subprocess.call(["bash", "-e", "-c", script], env=env)
    state = {f"STATE_{name}": value for name, value in assignments(files["GITHUB_STATE"]).items()}
    status = step("post", state) or status
    if path.exists():
        shutil.copy(path, kept)
    return status


def gitlab(script, scratch):
    template = yaml.safe_load((CI / "cubby.gitlab-ci.yml").read_text())[".cubby"]
    env = {**os.environ, "TMPDIR": scratch}
    for name in {"ARCHIVE", "SHA256", "REQUIRED", "PACK"} & set(env):
        env[f"CUBBY_CI_{name}"] = env[name]
    # GitLab's runner evaluates before_script and script together, at the end of a pipeline.
    job = shlex.quote("\n".join(template["before_script"] + [script]))
    text = f"if set -o | grep -q pipefail; then set -o pipefail; fi; set -e\n: | (eval {job})\n"
    status = subprocess.call(shlex.split(env.get("TEST_SHELL", "bash")) + ["-c", text], env=env)
    assert not list(scratch.glob("tmp.*")), "the job's folder is left"
    return status


def mount_options(mount, state):
    """What bubblewrap needs for one --mount of a RUN."""
    fields = dict(field.split("=") for field in mount.split(","))
    if fields.get("from") == "old-pack":
        if "CACHE" in os.environ:
            return ["--ro-bind", Path(os.environ["CACHE"]).resolve(), fields["target"]]
        return ["--dir", fields["target"]]
    if fields["type"] == "bind":
        return ["--ro-bind", Path(fields["source"]).resolve(), fields["target"]]
    if fields["type"] == "cache":
        (state / fields["id"]).mkdir(parents=True, exist_ok=True)
        return ["--bind", state / fields["id"], fields["target"]]
    assert fields["type"] == "secret"
    return []  # As when the build is given none.


def docker(state, scratch):
    """Each RUN has its own process namespace, so that what it started ends with it."""
    sandbox = ["bwrap", "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev",
               "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/mnt", "--tmpfs", "/var/cache"]
    for folder in ("opt", "usr/src"):
        (scratch / folder).mkdir(parents=True)
        sandbox += ["--bind", scratch / folder, f"/{folder}"]
    env, directory = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp"}, "/"
    text = re.sub(r"^#.*\n|\\\n", "", (CI / "Dockerfile").read_text(), flags=re.M)
    for instruction, rest in re.findall(r"^(\w+) (.*)", text, re.M):
        if (instruction, rest) == ("FROM", "build AS export") and "CACHE" not in os.environ:
            break  # The default target does not need it.
        if instruction == "ENV":
            env.update(word.replace("$PATH", env["PATH"]).split("=") for word in rest.split())
        elif instruction == "WORKDIR":
            directory = rest
        elif instruction == "COPY" and rest.startswith("--from=export "):
            shutil.copy(f"{scratch}{rest.split()[1]}", os.environ["CACHE"])
        elif instruction == "COPY":
            assert rest == ". ."
            shutil.copytree(".", f"{scratch}{directory}")
        elif instruction == "RUN":
            command = sandbox + ["--chdir", directory]
            for mount in re.findall(r"--mount=(\S+)", rest):
                command += mount_options(mount, Path(state).resolve())
            command += ["/bin/sh", "-c", re.sub(r"--mount=\S+", "", rest)]
            status = subprocess.call(command, env=env)
            if status:
                return status
        else:
            assert instruction in ("ARG", "FROM")
    return 0


if __name__ == "__main__":
    system = {"github": github, "gitlab": gitlab, "docker": docker}[sys.argv[1]]
    with TemporaryDirectory(prefix="a job ", dir=os.environ["BATS_TEST_TMPDIR"]) as temporary:
        sys.exit(system(sys.argv[2], Path(temporary)))
