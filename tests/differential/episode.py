"""One episode: a new project and an empty cache, then rounds of a change and a comparison.

Everything that it draws follows from its seed, its number and its compiler.
"""

import os
import random
import re
import shutil
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field, replace

import dials
import fragments
from cache import Cache
from call import make_call
from changes import CHANGES, FAVOURITES
from compare import Reference
from project import Link, Project, Text
from result import Bench, execute, put, scan

INHERITED = ("PATH", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS")

# Under `check = contents` every call reads the whole compiler, so an episode ends early.
THOROUGH_ROUNDS = 3
# Only a second compile shows that a result cannot be made again, so one round in so many verifies.
VERIFY_EVERY = 5


class Fault(Exception):
    def __init__(self, kind, detail):
        super().__init__(kind)
        self.kind, self.detail = kind, detail


@dataclass
class Summary:
    compiler: str
    number: int
    outcomes: Counter = field(default_factory=Counter)  # By compiler and outcome.
    allowances: Counter = field(default_factory=Counter)
    features: list = field(default_factory=list)
    history: list = field(default_factory=list)
    fault: tuple = None  # Its kind, and what differed.
    cpu_seconds: float = 0  # Local daemons are no children, and do not count.
    last_change: str = "none"
    top: str = None  # The folder of the checkouts, which is kept after a fault.


def draw(rng, weights, count):
    """Up to `count` different keys."""
    return list(dict.fromkeys(rng.choices(list(weights), list(weights.values()), k=count)))


def make_project(rng, compiler, top):
    project = Project(rng, compiler, top)
    fragments.base(project, rng)
    dials.base(project, rng)
    parts = rng.choices(list(fragments.FRAGMENTS), list(fragments.FRAGMENTS.values()),
                        k=rng.choice([1, 1, 2, 2, 3, 4]))
    chosen = draw(rng, dials.DIALS, rng.randint(1, 4))
    if {fragments.own_path, fragments.absolute_path} & set(parts):
        # Paths in the code are at stake mostly where something maps them.
        chosen += rng.choice([[], [dials.prefix_maps], [dials.relative_paths]])
    for part in parts + list(dict.fromkeys(chosen)):
        choices = part(project, rng)
        project.features.append(part.__name__ + (f"({', '.join(choices)})" if choices else ""))
    project.lay_out()
    return project


class Episode:
    def __init__(self, options, compiler, help_options, number):
        self.options, self.help_options = options, help_options
        self.rng = random.Random(f"{options.seed}/{number}/{compiler.name}")
        self.summary = Summary(compiler.name, number)
        self.history = self.summary.history
        # Hexadecimal, so that no part of a path is a macro's name or a word of an option.
        self.folder = os.path.join(os.path.realpath(tempfile.gettempdir()),
                                   f"differential_{os.urandom(5).hex()}")
        self.environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.environment.update(HOME=f"{self.folder}/home", TMPDIR=f"{self.folder}/tmp")
        os.mkdir(self.folder, 0o700)
        for name in ("home", "tmp", "work"):
            os.mkdir(f"{self.folder}/{name}")
        self.project = make_project(self.rng, compiler, f"{self.folder}/work")
        self.summary.features, self.summary.top = self.project.features, self.project.tree.top
        self.cache = Cache(options.bin_dir, self.folder, self.environment)
        # One kind of change is far likelier than in other episodes, so that it meets itself.
        self.changes = dict(CHANGES)
        self.changes[self.rng.choice(FAVOURITES)] += 50
        self.branches = []
        self.compile_seconds = 0.05  # How long the latest miss took.
        self.all_repeatable = True

    def save_branch(self):
        tree = self.project.tree
        self.branches.append((dict(tree.files), {
            name: os.stat(tree.path(name)).st_mtime_ns
            for name, entry in tree.files.items() if isinstance(entry, Text)}))

    def prepare_call(self):
        name, program = self.project.settings.get("toolchain", (None, None))
        if name and self.project.tree.files.get(name) != Link(program):
            self.project.tree.write(name, Link(program))
        return make_call(self.project)

    def compiler_in_use(self):
        """A link named cc may lead to either."""
        name = self.project.compiler.name
        _, program = self.project.settings.get("toolchain", (None, None))
        if name == "nvcc" or not program:
            return name
        return "clang" if "clang" in os.path.basename(program) else "gcc"

    def call_unjudged(self, meanwhile=lambda: None):
        """Gives the cache a chance to store something. Such calls are not counted."""
        call = self.prepare_call()
        meanwhile()
        execute(call, self.cache.environment("writer"), self.cache.launcher)
        self.cache.take_records()

    def sweep(self, before):
        """Removes what unjudged calls wrote, and brings back what they removed."""
        tree = self.project.tree
        after = scan(tree.top).keys()
        for name in after - before - tree.files.keys():
            put(tree.path(name), None)
        for name in tree.files.keys() - after:
            tree.write(name, tree.files[name])

    def reference(self, bench, call, bare_call):
        def run_cold():
            result = bench.run(call, self.cache.environment("cold"), self.cache.launcher)
            self.cache.take_records()
            return result

        return Reference(call, self.project, bench.files,
                         lambda: bench.run(bare_call, self.environment), run_cold)

    def judged_call(self, bench, call, references, role, label):
        """Makes the call through Cubby and compares. Returns its line of the log."""
        started = time.monotonic()
        result = bench.run(call, self.cache.environment(role), self.cache.launcher)
        seconds = time.monotonic() - started
        records = self.cache.take_records()
        record = records[-1] if records else {"outcome": "unlogged", "cause": "", "reason": ""}
        outcome = record["outcome"]
        if outcome == "miss":
            self.compile_seconds = seconds
        how = f"{outcome} by {record['found_by']}" if record.get("found_by") else outcome
        self.summary.outcomes[self.compiler_in_use(), how] += 1
        self.history.append(f"    {label}: {how} {record['reason']}".rstrip())

        faults, allowances = references[0].judge(result, relocated=outcome in ("hit", "partial"))
        if faults and call.maps and outcome == "bypass":
            # A command that is passed through runs as it was given.
            references[1:] = references[1:] or [self.reference(bench, call, call)]
            faults, allowances = references[1].judge(result, relocated=False)
        for allowance, parts in allowances.items():
            self.summary.allowances[allowance] += 1
            self.history.append(f"        allowed in {' '.join(sorted(parts))}: {allowance}")
        if "bare runs differ" in allowances:
            self.all_repeatable = False
        if faults:
            names = {os.path.basename(part.split(":")[0]) for part in faults}
            what = sorted({os.path.splitext(name)[1] or name for name in names})
            raise Fault(f"{', '.join(what)} wrong after {how}", "\n".join(faults.values()))
        if record["cause"] == "internal_error" or not records:
            raise Fault(record["cause"] or "no line in the log", record["reason"])
        if record["cause"] == "disproved":
            if references[0].is_repeatable():
                raise Fault("verify disproved a result", record["reason"])
            self.summary.allowances["disproved where bare runs differ"] += 1
            self.all_repeatable = False
        return record

    def compare(self, verify):
        """Returns whether the bare command succeeded."""
        call = self.prepare_call()
        self.history.append(f"    {call}")
        bench = Bench(self.project.tree.top)
        references = [self.reference(bench, call, call.mapped())]
        bare = references[0].result
        first = self.judged_call(bench, call, references, "writer", "first")
        # Drawn whatever happened, so that the sequence does not depend on the Cubby under test.
        share, leave = self.rng.random() < 0.7, self.rng.random() < 0.1
        if bare.code != 0:
            error = re.search(rb".*error.*", bare.stderr)
            self.history.append(f"    exit {bare.code}: {ascii(error and error[0])[:200]}")
            return False

        repeat = self.judged_call(bench, call, references, "writer", "repeat")
        verified = repeat["cause"] == "verified" and "CUBBY_VERIFY" in call.variables
        if self.project.is_plain() and repeat["outcome"] != "hit" and not verified:
            raise Fault("a plain repeat was no hit", f"{first['reason']}\n{repeat['reason']}")
        if self.cache.server and share:
            self.cache.finish_uploads()
            self.judged_call(bench, call, references, "reader", "another store")
        if verify:
            verifying = replace(call, variables={**call.variables, "CUBBY_VERIFY": "1"})
            self.judged_call(bench, verifying, references, "writer", "verify")
        if leave:
            bench.leave(bare)
            self.history.append("outputs are left in place")
        return True

    def change(self):
        before = scan(self.project.tree.top).keys()
        while True:
            change, = draw(self.rng, self.changes, 1)
            line = change(self)
            if line is not None:
                self.history.append(f"{change.__name__}: {line}")
                self.summary.last_change = change.__name__
                return self.sweep(before)

    def play(self):
        project = self.project
        if self.options.workers or self.rng.random() < 0.4:
            self.cache.start_server(self.options.workers)
        self.save_branch()
        good, thorough = None, 0
        for number in range(1, self.options.rounds + 1):
            thorough += bool({**project.settings, **self.cache.base}.get("CUBBY_CHECK"))
            if thorough > THOROUGH_ROUNDS:
                break
            if self.compare(verify=number % VERIFY_EVERY == 0):
                good = dict(project.tree.files), dict(project.dials), dict(project.settings)
            elif not good:
                self.summary.allowances["episodes cut short: the project does not compile"] += 1
                return
            else:
                # A project that stayed broken would test nothing but the path for errors.
                self.history.append("back to the last state that compiled")
                project.tree.go_back_to(good[0])
                project.dials, project.settings = dict(good[1]), dict(good[2])
            for _ in range(self.rng.choice([1, 1, 1, 2])):
                self.change()
        if self.cache.server and self.all_repeatable:
            self.cache.finish_uploads()
            for report in self.cache.server_events("report_opened"):
                raise Fault("the server opened a report on honest results", str(report))


def play_episode(options, compiler, help_options, number):
    started = sum(os.times()[:4])
    episode = Episode(options, compiler, help_options, number)
    try:
        episode.play()
    except Fault as fault:
        episode.summary.fault = fault.kind, fault.detail
    except Exception:  # A long run should survive it, and say how to get there again.
        episode.summary.fault = "the episode broke off", traceback.format_exc()
    finally:
        episode.cache.close()
        if episode.summary.fault:
            for name in os.listdir(episode.folder):
                if name.startswith("store") or name == "server":
                    shutil.rmtree(f"{episode.folder}/{name}")
        else:
            shutil.rmtree(episode.folder)
    episode.summary.cpu_seconds = sum(os.times()[:4]) - started
    return episode.summary
