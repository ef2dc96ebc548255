# shellcheck shell=bash
# Bash completion for memgov. Verbs, options and keys are read from the program's output.

_memgov_offer() {
    local word
    for word; do
        [[ $word != "$current"* ]] || COMPREPLY+=("$word")
    done
}

_memgov_offer_lines() {
    local lines
    mapfile -t lines
    _memgov_offer "${lines[@]}"
}

_memgov_offer_files() {
    compopt -o filenames 2>/dev/null
    _memgov_offer_lines < <(compgen -f -- "$current")
}

_memgov_offer_policies_in() {
    local directory file
    for directory; do
        for file in "$directory"/*.ini; do
            [[ -f $file ]] && file=${file##*/} && _memgov_offer "${file%.ini}"
        done
    done
}

_memgov_offer_presets_and_files() {
    _memgov_offer_lines < <("$program" check --presets 2>/dev/null | cut -d ' ' -f 1)
    _memgov_offer_files
}

_memgov_offer_keys() {
    compopt -o nospace 2>/dev/null
    _memgov_offer_lines < <("$program" check /dev/null 2>/dev/null |
        awk '/^\[/ { section = substr($0, 2, length($0) - 2) } $2 == "=" { print section "." $1 "=" }')
}

# The name of an option's value in --help, such as FILE; nothing if it takes none.
_memgov_value_of() {
    [[ $1 =~ ^--[a-z-]+$ && $help =~ $'\n'\ \ (-[a-zA-Z],|\ {3})\ $1\ ([A-Z][A-Z.=|]*) ]] && echo "${BASH_REMATCH[2]}"
}

_memgov_offer_value() {
    case $1 in
    --policy) _memgov_offer_presets_and_files ;;
    --set) _memgov_offer_keys ;;
    --backend) _memgov_offer auto cgroup proc ;;
    --over-budget) _memgov_offer warn fail kill ;;
    --swap) _memgov_offer zram file ;;
    *) [[ ! $(_memgov_value_of "$1") =~ FILE|PATH ]] || _memgov_offer_files ;;
    esac
}

# Completes the command that run or job will start, which begins at word number $1.
_memgov_offer_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif ((COMP_CWORD == $1)); then
        _memgov_offer_lines < <(compgen -c -- "$current")
    else
        _memgov_offer_files
    fi
}

_memgov() {
    local program=$1 verb=${COMP_WORDS[1]} current=$2 option=$3 help i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _memgov_offer_lines < <("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
        [[ $current != -* ]] || _memgov_offer --help --version
        return
    fi
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && ($verb == run || $verb == job) ]]; then
            _memgov_offer_command $((i + 1))
            return
        fi
    done

    # Bash splits --option=value and KEY=VALUE into three words, of which "=" is one.
    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $option == --* || ($3 != = && ${COMP_WORDS[COMP_CWORD]} != =) ]] || return 0
    help=$("$program" "$verb" --help 2>/dev/null)
    if _memgov_value_of "$option" >/dev/null; then
        _memgov_offer_value "$option"
    elif [[ $current == -* || $verb == run || $verb == job ]]; then
        _memgov_offer_lines < <(sed -En 's/^  (-[a-zA-Z],|   ) (--[a-z-]+).*/\2/p' <<<"$help")
    else
        case $verb in
        check) _memgov_offer_presets_and_files ;;
        report | suggest)
            _memgov_offer_files
            _memgov_offer_policies_in /etc/memgov/policies.d
            ;;
        status | top | why | recycle | pause | resume) _memgov_offer_policies_in /etc/memgov/policies.d ;;
        esac
    fi
    return 0
}

complete -F _memgov memgov
