# Completion of roost for fish.

function __roost_offers
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l offers ($words[1] complete -- $words[2..] "$current" 2>/dev/null)
    string join \n -- $offers
    set -q offers[1]; or __fish_complete_path "$current"
end

complete -c roost -f -a '(__roost_offers)'
