# Completes cubby, cubbyctl or cubbyd. It is installed under each of those names.

set -g __cubby_helper (status dirname)/../../cubby/complete

function __cubby_words
    set -l partial (commandline --current-token --cut-at-cursor)
    $__cubby_helper (commandline --current-process --tokenize --cut-at-cursor) "$partial"
end

complete --command (string replace .fish '' (status basename)) \
    --condition 'count (__cubby_words) >/dev/null' --no-files --arguments '(__cubby_words)'
