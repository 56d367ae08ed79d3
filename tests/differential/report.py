"""Adds up episodes, and prints faults and totals."""

import shlex
from collections import Counter, defaultdict

COLUMNS = ("hit by recall", "hit by manifest", "hit by steps", "partial", "miss", "bypass")


class Report:
    def __init__(self, options, program):
        self.options, self.program = options, program
        self.outcomes, self.allowances = Counter(), Counter()
        self.faults = defaultdict(list)
        self.episodes, self.played = 0, set()
        self.cpu_seconds = Counter()

    def compiles(self):
        return sum(self.outcomes.values())

    def add(self, summary):
        self.episodes += 1
        self.played.add(summary.compiler)
        self.cpu_seconds[summary.compiler] += summary.cpu_seconds
        self.outcomes += summary.outcomes
        self.allowances += summary.allowances
        if summary.fault:
            self.faults[summary.fault[0]].append((self.compiles(), summary))
        if summary.fault or self.options.verbose:
            self.print_episode(summary)

    def repeat_command(self, summary):
        options = self.options
        return shlex.join([self.program, "--bin-dir", options.bin_dir, "--seed", str(options.seed),
                           "--rounds", str(options.rounds), "--compilers", summary.compiler,
                           "--episode", str(summary.number)]
                          + ["--workers", str(options.workers)] * bool(options.workers))

    def print_episode(self, summary):
        print(f"\n=== seed {self.options.seed}, episode {summary.number}, {summary.compiler}, "
              f"{summary.cpu_seconds:.1f} CPU seconds: "
              + " ".join(summary.features))
        print("\n".join(summary.history).replace(summary.top, "$top"))
        if summary.fault:
            print("FAULT: " + "\n".join(summary.fault).replace(summary.top, "$top"))
            print(f"The files are in top={summary.top}. To repeat it:")
            print(f"    {self.repeat_command(summary)}", flush=True)

    def never_hit(self):
        """The compilers for which the run proved nothing."""
        hit = {compiler for compiler, how in self.outcomes if how.startswith("hit")}
        return sorted(self.played - hit)

    def print_totals(self, seconds):
        print(f"\nSeed {self.options.seed}: {self.compiles()} compiles through Cubby, "
              f"in {self.episodes} episodes and {seconds:.0f} s")
        print(f"{'':6}{'compiles':>10}" + "".join(f"  {column}" for column in COLUMNS)
              + "  CPU seconds")
        for compiler in sorted({compiler for compiler, _ in self.outcomes}):
            total = sum(count for (name, _), count in self.outcomes.items() if name == compiler)
            print(f"{compiler:6}{total:10}" + "".join(
                f"  {self.outcomes[compiler, column]:{len(column)}}" for column in COLUMNS)
                + f"{self.cpu_seconds[compiler]:13.0f}")
        for allowance, count in self.allowances.most_common():
            print(f"allowed {count} times: {allowance}")
        for kind, found in sorted(self.faults.items()):
            print(f"FAULT in {len(found)} episodes: {kind}")
            for compiles, summary in found:
                print(f"    after {compiles} compiles: episode {summary.number}, "
                      f"{summary.compiler}, last change {summary.last_change}, "
                      + " ".join(summary.features))
        for compiler in self.never_hit():
            print(f"FAULT: no call of {compiler} was a hit")
        if self.passed():
            print("Nothing was wrong.")

    def passed(self):
        return bool(self.outcomes) and not self.faults and not self.never_hit()
