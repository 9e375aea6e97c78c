# Completes weir's command line, with bash-completion. Each row is TITLE|WORD|KIND|DESCRIPTION.

_weir_rows=( \
    @ROWS@ \
)

# _weir_kind TITLE WORD: sets `kind`. An option may stand before its subcommand.
_weir_kind() {
    local row below=
    kind=
    [[ $2 != -* ]] || below='*'
    for row in "${_weir_rows[@]}"; do
        [[ $row == "$1"$below"|$2|"* ]] || continue
        row=${row#*|*|}
        kind=${row%%|*}
        return
    done
}

_weir() {
    local cur prev words cword split title=weir kind i row offered=()
    _init_completion -s || return
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        _command_offset $((i + 1))
        return
    done

    for ((i = 1; i < cword; i++)); do
        _weir_kind "$title" "${words[i]}"
        case $kind in
        subcommand) title+=" ${words[i]}" ;;
        file | folder | text) ((i++)) ;;
        esac
    done

    if ((i > cword)) || [[ $split == true ]]; then
        _weir_kind "$title" "$prev"
    else
        for row in "${_weir_rows[@]}"; do
            [[ $row == "$title|"* && ($cur == -* || $row != "$title|-"*) ]] || continue
            row=${row#*|}
            offered+=("${row%%|*}")
        done
        mapfile -t COMPREPLY < <(compgen -W "${offered[*]}" -- "$cur")
        _weir_kind "$title" ""
    fi
    case $kind in
    file) _filedir ;;
    folder) _filedir -d ;;
    esac
}

complete -F _weir weir
