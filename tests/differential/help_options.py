"""Draws options from what a compiler's own help lists."""

import re
import subprocess
from collections import defaultdict

# These run or load another program, or talk to one. Every value that is drawn is a number, a word
# or a plain file name, so no other option reaches outside the test's folder.
UNSAFE = re.compile(r"plugin|wrapper|specs|^-B|^--?load|mapper|-tool|use-ld|ld-path|ptxas-path"
                    r"|^--run|bindir|archiver|jobserver|^--config|crash|reproducer")

# With these the compiler reports times, sizes in memory or addresses, which no two runs share.
MEASURING = re.compile(r"time-report|time-trace|mem-report|stat-report|-stats|^--?time|^-Q$"
                       r"|^-fstats|lto-report|profile-report|^-fdump-|^-d$")

LISTED = re.compile(r"^ {0,2}(--?[A-Za-z#][\w+#.,-]*(?:=[\w-]+(?==))?=?)"
                    r"( ?(?:<[^>]*>|\[[^]]*\]|\{[^}]*\}))?", re.MULTILINE)
NUMBERS = ("0", "1", "2", "4", "16")
NAMES = ("extra.txt", "new.out", "left", "right", "unit", "all", "none", "1", "2")


class HelpOptions:
    def __init__(self, compiler):
        listed = {}
        for command in compiler.help_commands:
            text = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True,
                                  text=True, errors="replace").stdout
            for name, value in LISTED.findall(text):
                if not UNSAFE.search(name):
                    listed.setdefault(name, value)
        if len(listed) < 50:
            raise SystemExit(f"the help of {compiler.name} lists only {len(listed)} options")
        # Drawing a family first keeps hundreds of -W and -m options from crowding out the rest.
        families = defaultdict(list)
        for name, value in sorted(listed.items()):
            families[re.match(r"-[Wm]\w?|--param|-+\w*", name).group()].append((name, value))
        self.families = list(families.values())

    def draw(self, rng):
        """Returns spellings of one option, with different values if it takes one."""
        name, value = rng.choice(rng.choice(self.families))
        if not value and not name.endswith(("=", ",")):
            negated = re.sub(r"^-([fWm])(?!no-)", r"-\1no-", name)
            return [name, negated] if negated != name and rng.random() < 0.3 else [name]
        choices = re.findall(r"[\w+-]+", value)
        if not re.search(r"\||\w,\w", value):
            numeric = re.search(r"num|<n>|level|size|limit|amount|byte", value, re.IGNORECASE)
            choices = NUMBERS if numeric else NAMES
        space = " " if value.startswith(" ") and not name.endswith("=") else ""
        return [name + space + rng.choice(choices) for _ in range(2)]
