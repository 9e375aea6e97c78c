# Completes weir's command line. Each row is TITLE|WORD|KIND|DESCRIPTION.

set --global __weir_rows \
    @ROWS@ \

# An option may stand before its subcommand.
function __weir_kind --argument-names title word
    string match --quiet -- '-*' $word; and set title "$title*"
    set --local found (string match -- "$title|$word|*" $__weir_rows)
    string split --fields 3 '|' -- "$found[1]"
end

function __weir_complete
    set --local words (commandline --tokenize --cut-at-cursor --current-process)[2..]
    set --local current (commandline --cut-at-cursor --current-token)
    if set --local dashes (contains --index -- -- $words)
        set --erase words[1..$dashes]
        complete --do-complete=(string join ' ' -- (string escape -- $words) $current)
        return
    end

    set --local title weir
    set --local kind
    set --local option
    for word in $words
        if test -n "$kind"
            set kind
            continue
        end
        set kind (__weir_kind $title $word)
        test "$kind" = subcommand; and set title "$title $word"
        contains -- "$kind" subcommand switch; and set kind
    end

    if test -z "$kind"; and string match --quiet -- '--*=*' $current
        set --local parts (string split --max 1 = -- $current)
        set kind (__weir_kind $title $parts[1])
        set option $parts[1]=
        set current $parts[2]
    else if test -z "$kind"
        set --local first '[^-|]'
        string match --quiet -- '-*' $current; and set first -
        string replace --filter --regex -- "^$title\|($first""[^|]*)\|[^|]*\|" '$1'\t $__weir_rows
        set kind (__weir_kind $title '')
    end
    switch "$kind"
        case file
            printf '%s\n' "$option"(__fish_complete_path $current)
        case folder
            printf '%s\n' "$option"(__fish_complete_directories $current)
    end
end

complete --command weir --no-files --arguments '(__weir_complete)'
