#compdef weir
# Completes weir's command line. Each row is TITLE|WORD|KIND|DESCRIPTION.

local -a rows=( \
    @ROWS@ \
)
local -a offered
local title=weir kind row i

# Sets `kind` for the word $1. An option may stand before its subcommand.
_weir_kind() {
    if [[ $1 == -* ]]; then
        kind=${rows[(r)$title*\|${(b)1}\|*]}
    else
        kind=${rows[(r)$title\|${(b)1}\|*]}
    fi
    kind=${${kind#*\|*\|}%%\|*}
}

for ((i = 2; i < CURRENT; i++)); do
    if [[ $words[i] == -- ]]; then
        shift $i words
        ((CURRENT -= i))
        _normal
        return
    fi
    _weir_kind $words[i]
    case $kind in
    subcommand) title+=" $words[i]" ;;
    file | folder | text) ((i++)) ;;
    esac
done

if ((i == CURRENT)) && compset -P 1 '--*='; then
    _weir_kind ${IPREFIX%=}
elif ((i == CURRENT)); then
    for row in ${${(M)rows:#$title\|[^|]*}#*\|}; do
        [[ $PREFIX != -* && $row == -* ]] || offered+=("${row%%\|*}:${row#*\|*\|}")
    done
    _describe $title offered && return
    _weir_kind ''
fi
case $kind in
file) _files ;;
folder) _files -/ ;;
*) return 1 ;;
esac
