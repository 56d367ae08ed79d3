"""Writes programs that stand in a compiler's place.

A wrapper may count its runs in a file, make a -D option of something that it reads, start the
compiler by exec or as a child, and then add to the object. Each language is a table of the lines
for these. The wrapper's files are in $top/wrap, where the test compares them like any others.
"""

import subprocess
import sys

from project import NUMBER, Text

SH = {
    "start": "#!/bin/sh\nvalue=0",
    "count": "echo run >>$top/wrap/runs",
    "variable": "value=${WRAP_LEVEL:-0}",
    "built_name": "name=WRAP; eval \"value=\\${${name}_LEVEL:-0}\"",
    "file": "read -r value <$top/wrap/level",
    "clock": "value=$(date +%s)",
    "signals": "for i in 1 2 3 4 5 6 7 8 9; do sleep 0.00$i & sleep 0.01$i & done\ni=0\n"
               "while [ $((i += 1)) -lt 1000 ]; do\n"
               "  if [ ! -e $top/wrap/level ]; then value=9; fi\ndone\nwait",
    "exec": 'exec COMPILER "$@" -DWRAPPED=$value',
    "fork": 'COMPILER "$@" -DWRAPPED=$value\nstatus=$?',
    "append": 'for word; do\n  case $previous$word in -o*.o) [ $status != 0 ] ||\n'
              '    echo "signed $value" >>"$word" ;; esac\n  previous=$word\ndone',
    "say": 'echo "wrapper: status $status" >&2',
    "end": "exit $status",
}
BASH = {**SH, "start": "#!/bin/bash\nvalue=0", "variable": "((value = WRAP_LEVEL))",
        "built_name": "name=WRAP; name+=_LEVEL; value=${!name:-0}",
        "clock": "printf -v value '%(%s)T'"}
PERL = {
    "start": "#!/usr/bin/perl\nmy $value = 0;",
    "count": "open(my $runs, '>>', '$top/wrap/runs'); print $runs \"run\\n\"; close $runs;",
    "variable": "$value = $ENV{WRAP_LEVEL} // 0;",
    "file": "open(my $level, '<', '$top/wrap/level'); $value = <$level> + 0;",
    "clock": "$value = time;",
    "exec": "exec 'COMPILER', @ARGV, \"-DWRAPPED=$value\";",
    "fork": "my $status = system('COMPILER', @ARGV, \"-DWRAPPED=$value\") >> 8;",
    "append": "for (1 .. $#ARGV) {\n"
              "  next if $status or $ARGV[$_ - 1] ne '-o' or $ARGV[$_] !~ /\\.o\\z/;\n"
              "  open(my $out, '>>', $ARGV[$_]); print $out \"signed $value\\n\";\n}",
    "say": 'print STDERR "wrapper: status $status\\n";',
    "end": "exit $status;",
}
PYTHON = {
    "start": f"#!{sys.executable} -ISB\nimport os, sys, time\nvalue, words = 0, sys.argv[1:]",
    "count": "with open('$top/wrap/runs', 'a') as runs: runs.write('run\\n')",
    "variable": "value = os.environ.get('WRAP_LEVEL', 0)",
    "file": "value = int(open('$top/wrap/level').read())",
    "clock": "value = int(time.time())",
    "exec": "os.execvp('COMPILER', ['COMPILER', *words, f'-DWRAPPED={value}'])",
    "fork": "status = os.spawnvp(os.P_WAIT, 'COMPILER', "
            "['COMPILER', *words, f'-DWRAPPED={value}'])",
    "append": "for previous, word in zip(words, words[1:]):\n"
              "    if not status and previous == '-o' and word.endswith('.o'):\n"
              "        with open(word, 'a') as out: out.write(f'signed {value}\\n')",
    "say": "print('wrapper: status', status, file=sys.stderr)",
    "end": "sys.exit(status)",
}
C_COMMAND = ('char option[40], *words[argc + 2]; sprintf(option, "-DWRAPPED=%ld", value);\n'
             "memcpy(words, argv, argc * sizeof *argv);\n"
             'words[0] = "COMPILER"; words[argc] = option; words[argc + 1] = NULL;\n')
C = {
    "start": "".join(f"#include <{name}.h>\n"
                     for name in ("stdio", "stdlib", "string", "sys/wait", "time", "unistd"))
             + "int main(int argc, char **argv) {\nlong value = 0; int status = 127; FILE *file;",
    "count": 'file = fopen("$top/wrap/runs", "a"); fputs("run\\n", file); fclose(file);',
    "variable": 'if (getenv("WRAP_LEVEL")) value = atol(getenv("WRAP_LEVEL"));',
    "file": 'if (fscanf(fopen("$top/wrap/level", "r"), "%ld", &value) != 1) return 3;',
    "clock": "value = time(NULL);",
    "exec": C_COMMAND + "execvp(words[0], words);",
    "fork": C_COMMAND + "if (!fork()) _exit(execvp(words[0], words));\n"
                        "wait(&status); status = WEXITSTATUS(status);",
    "append": "for (int i = 2; i < argc && !status; i++)\n"
              '  if (!strcmp(argv[i - 1], "-o") && !strcmp(strrchr(argv[i], 0) - 2, ".o"))\n'
              '    fprintf(fopen(argv[i], "a"), "signed %ld\\n", value);',
    "say": 'fprintf(stderr, "wrapper: status %d\\n", status);',
    "end": "return status; }",
}
LANGUAGES = {"sh": SH, "bash": BASH, "perl": PERL, "python": PYTHON, "c": C}


def write_wrapper(project, rng, compiler):
    """Returns the path of a new wrapper for `compiler`, and what it does."""
    language = rng.choice(["sh", "sh", "bash", "bash", "perl", "python", "c"])
    lines = LANGUAGES[language]
    # No two compiles for a device start within one second, so bare runs would always differ.
    reads = ["variable", "variable", "built_name", "file", "signals"]
    reads += ["clock"] * (not project.compiler.device)
    reads = rng.choice([read for read in reads if read in lines] + [None])
    does = ["count"] * (rng.random() < 0.4) + [reads] * bool(reads)
    does += rng.choice([["exec"], ["exec"], ["fork"], ["fork", "append"], ["fork", "say"]])
    text = "\n".join(lines[part] for part in ["start"] + does + ["end"]) + "\n"
    text = text.replace("COMPILER", compiler)

    tree = project.tree
    name = "wrap/" + rng.choice(["launch", compiler.rsplit("/")[-1]])
    tree.write("wrap/level", Text(NUMBER + "\n"))
    if language == "c":
        subprocess.run(["gcc", "-x", "c", "-", "-o", tree.path(name)], check=True, text=True,
                       input=text.replace("$top", tree.top))
    else:
        tree.write(name, Text(text))
    if reads in ("variable", "built_name"):
        project.dial("WRAP_LEVEL", "variable", None, "1", "2")
    if reads == "clock":
        project.plain = False
    return tree.path(name), (language, *does)
