#compdef roost

_roost() {
  local -a offers
  offers=(${(f)"$($words[1] complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  offers=(${offers/$'\t'/:})
  _describe roost offers || _files
}

if [[ $funcstack[1] == _roost ]]; then _roost; else compdef _roost roost; fi
