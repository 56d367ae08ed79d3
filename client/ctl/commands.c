#include "client/ctl/commands.h"

#define MORE "\n               "
#define PAGE_OPTIONS "--limit=", "--before=", "--after="
#define PAGE_USAGE "[--limit N] [--before N | --after N]"
#define PREVIEW_OPTIONS "--json", "--note=", "--dry-run", "--confirm="
#define PREVIEW_USAGE "[--dry-run | --confirm PREVIEW] [--note TEXT]"
#define SELECTION_OPTIONS                                                                          \
    "--key=", "--write=", "--digest=", "--writer=", "--source=", "--state=", "--since=",           \
        "--until=", "--part="
#define SELECTION_USAGE                                                                            \
    "[KEY | --write N | --digest DIGITS] [--writer NAME] [--source TEXT]" MORE                     \
    "[--state STATE] [--since TIME] [--until TIME] [--part NAME=VERSION|HASH]" MORE

#define ABOUT_KEY                                                                                  \
    "KEY is a file that came from the cache, or at least 8 digits of a key, an id or a\n"          \
    "file's SHA-256. Several writers may have one key. --write N in its place means the one\n"     \
    "row that has N in the column WRITE."
#define ABOUT_PAGE "The newest come first. A page has 50, or up to 500 with --limit."
#define ABOUT_PREVIEW                                                                              \
    "--dry-run shows what would change, and prints a PREVIEW. With --confirm PREVIEW, the\n"       \
    "command changes exactly that, or nothing.\n"
#define ABOUT_SELECTION                                                                            \
    "All that is given must match. --key KEY is the same as KEY.\n" ABOUT_KEY "\n"                 \
    "--digest also finds an input file, a part of the toolchain or a commit. --source is any\n"    \
    "part of the source file's name. STATE is served, quarantined, revoked, evicted or\n"          \
    "unserved. TIME is in UTC (2026-12-25, 2026-12-25T10:00, 2026-12-25T10:00:00Z) or an age\n"    \
    "(30m, 2h, 3d). --until includes the day or minute that it names. --part is a part of the\n"   \
    "toolchain's fingerprint, as 'cubbyctl show' lists them.\n"
#define ABOUT_WAITING "It waits for the outcome, for an hour unless --timeout says otherwise.\n"

const struct command ctl_commands[] = {
    {.name = {"status"},
     .usage = "status",
     .help = "Shows the server's health and load, and what it allows the caller.",
     .examples = {"status --json"},
     .options = {"--json"},
     .run = cmd_status},
    {.name = {"overview"},
     .usage = "overview [--range DURATION]",
     .help = "Shows the fleet's hit rate, miss reasons and toolchains, for a day by default.",
     .examples = {"overview --range 7d"},
     .options = {"--json", "--range="},
     .run = cmd_overview},
    {.name = {"runners"},
     .usage = "runners [--range DURATION] [--part HASH] [--skip N]",
     .help = "Lists the hit rate of each identity on each host, the worst first.",
     .details = "--part takes the hash of a part that 'cubbyctl overview' lists. A page has 100.",
     .examples = {"runners --range 7d"},
     .options = {"--json", "--range=", "--part=", "--skip="},
     .run = cmd_runners},
    {.name = {"reports"},
     .usage = "reports [--open | --resolved] [--source TEXT] [--digest DIGITS]" MORE PAGE_USAGE,
     .help = "Lists the reports of results that may be wrong.",
     .details = ABOUT_PAGE,
     .examples = {"reports --open", "reports --json | jq '.reports[].verdict'"},
     .options = {"--json", "--open", "--resolved", "--source=", "--digest=", PAGE_OPTIONS},
     .run = cmd_reports},
    {.name = {"report"},
     .usage = "report ID [--save DIR]",
     .help = "Shows a report's verdict, writers, diff and exposure.",
     .details = "--save downloads each side's files to DIR/sideN, and checks their hashes.",
     .examples = {"report 3", "report 3 --save evidence"},
     .options = {"--json", "--save="},
     .words = {1, 1},
     .run = cmd_report},
    {.name = {"show"},
     .usage = "show KEY|FILE [--skip N]",
     .help = "Says where a result came from, and who holds it.",
     .details = ABOUT_KEY "\nA list of those who hold it has 100 rows, after the first --skip N.",
     .examples = {"show build/kernels.o", "show 3f9a1c0e"},
     .options = {"--json", "--write=", "--skip="},
     .words = {1, 1},
     .run = cmd_show},
    {.name = {"entries"},
     .usage = "entries " SELECTION_USAGE "[--compiles] " PAGE_USAGE,
     .help = "Lists the results that were written, with each compile's steps beneath it.",
     .details = ABOUT_SELECTION "With --compiles, each compile is one row.\n" ABOUT_PAGE,
     .examples = {"entries --writer main-ci --since 2h",
                  "entries --source kernel.cu --state quarantined --compiles"},
     .options = {"--json", SELECTION_OPTIONS, "--compiles", PAGE_OPTIONS},
     .words = {0, 1},
     .run = cmd_entries},
    {.name = {"fetches"},
     .usage = "fetches KEY " PAGE_USAGE,
     .help = "Lists the fetches of a result's bytes, and of what was built from them.",
     .details = ABOUT_KEY "\n" ABOUT_PAGE,
     .examples = {"fetches build/kernels.o"},
     .options = {"--json", "--write=", PAGE_OPTIONS},
     .words = {1, 1},
     .run = cmd_fetches},
    {.name = {"quarantine"},
     .usage = "quarantine KEY " PREVIEW_USAGE,
     .help = "Stops serving a result, and those built from it, until it is released.",
     .details = ABOUT_PREVIEW ABOUT_KEY,
     .examples = {"quarantine build/kernels.o --note 'crashes on sm_90'"},
     .options = {PREVIEW_OPTIONS, "--write="},
     .words = {1, 1},
     .run = cmd_quarantine},
    {.name = {"release"},
     .usage = "release KEY " PREVIEW_USAGE " [--override-audit]",
     .help = "Ends a quarantine.",
     .details = "What an audit has disproved is released only with --override-audit and a "
                "note.\n" ABOUT_PREVIEW ABOUT_KEY,
     .examples = {"release 3f9a1c0e --note 'the bug was in the source'"},
     .options = {PREVIEW_OPTIONS, "--write=", "--override-audit"},
     .words = {1, 1},
     .run = cmd_release},
    {.name = {"audit"},
     .usage = "audit KEY [--no-wait | --timeout DURATION] [--note TEXT]",
     .help = "Has a worker build a result again, and compares the two.",
     .details = ABOUT_WAITING "It exits with 1 unless the result is confirmed.\n" ABOUT_KEY,
     .examples = {"audit build/kernels.o"},
     .options = {"--json", "--note=", "--write=", "--no-wait", "--timeout="},
     .words = {1, 1},
     .run = cmd_audit},
    {.name = {"rebuild"},
     .usage = "rebuild KEY [--no-wait | --timeout DURATION] [--note TEXT]",
     .help = "Has a worker build a result again, and serves the worker's.",
     .details = ABOUT_WAITING "It exits with 1 if the worker could not build it.\n" ABOUT_KEY,
     .examples = {"rebuild 3f9a1c0e"},
     .options = {"--json", "--note=", "--write=", "--no-wait", "--timeout="},
     .words = {1, 1},
     .run = cmd_rebuild},
    {.name = {"revoke"},
     .usage = "revoke " SELECTION_USAGE PREVIEW_USAGE,
     .help = "Withdraws results, and those built from them, from the server and local caches.",
     .details = ABOUT_SELECTION ABOUT_PREVIEW "A revocation cannot be undone.",
     .examples = {"revoke --writer main-ci --dry-run",
                  "revoke --writer main-ci --since 2026-12-24 --note 'leaked token'",
                  "revoke --part 'host compiler=12.2.0' --since 3d", "revoke build/kernels.o"},
     .options = {PREVIEW_OPTIONS, SELECTION_OPTIONS},
     .words = {0, 1},
     .run = cmd_revoke},
    {.name = {"resolve"},
     .usage = "resolve ID --note TEXT",
     .help = "Closes a report.",
     .examples = {"resolve 3 --note 'token replaced, entries revoked'"},
     .options = {"--json", "--note="},
     .words = {1, 1},
     .run = cmd_resolve},
    {.name = {"log"},
     .usage = "log [--digest DIGITS] " PAGE_USAGE MORE "| --verify [--head HASH]",
     .help = "Lists the audit log, or checks its hash chain.",
     .details =
         "--verify computes every link here, and prints the newest event's hash: the head.\n"
         "Keep that away from the server. With --head, a later check fails if the log up to\n"
         "there was cut or rewritten.",
     .examples = {"log --limit 10", "log --verify", "log --verify --head \"$(cat last-head)\""},
     .options = {"--json", "--verify", "--head=", "--digest=", PAGE_OPTIONS},
     .run = cmd_log},
    {.name = {"run"},
     .usage = "run [--gpu] [--cache] [--input FILE]... [--output FILE]..." MORE
              "[--env NAME=VALUE]... [--platform NAME=VALUE]... -- COMMAND [ARG]...",
     .help = "Runs a command on a worker, in a folder that holds the inputs.",
     .details = "It exits as the command does. --output brings a file back, and --cache keeps the\n"
                "result of a command that succeeds, to answer the same request with.",
     .examples = {"run --gpu --input kernel_test -- ./kernel_test"},
     .options = {"--gpu", "--cache", "--input=", "--output=", "--env=", "--platform="},
     .words = {1, SIZE_MAX},
     .run = cmd_run},
    {.name = {"token", "add"},
     .usage = "token add NAME --role ROLE --file FILE [--namespace NAME]... [--certificate]",
     .help = "Prints a new token. ROLE is reader, contributor, trusted or admin.",
     .details = "With --certificate, admits the client certificate of that common name instead.",
     .examples = {"token add main-ci --role trusted --file tokens"},
     .options = {"--role=", "--file=", "--namespace=", "--certificate"},
     .words = {1, 1},
     .run = cmd_token_add},
    {.name = {"token", "remove"},
     .usage = "token remove NAME --file FILE",
     .help = "Removes an identity, from the server's next call on.",
     .examples = {"token remove main-ci --file tokens"},
     .options = {"--file="},
     .words = {1, 1},
     .run = cmd_token_remove},
    {.name = {"token", "list"},
     .usage = "token list --file FILE",
     .help = "Lists names and roles.",
     .examples = {"token list --file tokens"},
     .options = {"--file="},
     .run = cmd_token_list},
    {.name = {"key", "new"},
     .usage = "key new NAME --file FILE [--admin]",
     .help = "Writes a private key for a bucket, and prints its public key.",
     .details = "A writer's key signs entries. Only an admin's key signs decisions.",
     .examples = {"key new main-ci --file main-ci.key", "key new admin --file admin.key --admin"},
     .options = {"--file=", "--admin"},
     .words = {1, 1},
     .run = cmd_key_new},
    {.name = {"key", "show"},
     .usage = "key show --file FILE",
     .help = "Prints the public key of a private one.",
     .examples = {"key show --file main-ci.key"},
     .options = {"--file="},
     .run = cmd_key_show},
    {.name = {NULL}},
};
