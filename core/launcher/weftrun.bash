# shellcheck shell=bash
# Completes weftrun's options from its own help.

_weftrun() {
    local word=${COMP_WORDS[COMP_CWORD]} choices
    local objects='hwthread core l1cache l2cache l3cache numa package'
    case ${COMP_WORDS[COMP_CWORD - 1]/#--/-} in
    -map-by) choices="slot node seq $objects" ;;
    -bind-to) choices="none $objects" ;;
    -rank-by) choices='slot node fill span' ;;
    *)
        if [[ $word != -* ]]; then
            COMPREPLY=() # Bash then offers files.
            return
        fi
        choices=$("$1" --help | awk '/^  -/ { print $1 }')
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o bashdefault -o default -F _weftrun weftrun
