# shellcheck shell=bash
# Sourced after common.sh.

# A real llama-server and a small open model for the tests, in build/llama. Debian has neither.
install_llama() {
  local prefix=${root:?}/build/llama
  if [[ ! -x $prefix/bin/llama-server ]]; then
    command -v micromamba >/dev/null || die "these tests need micromamba, to install llama.cpp from conda-forge"
    step "Installing llama.cpp from conda-forge in build/llama"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'llama.cpp=*=cpu*' >&2
  fi
  [[ ! -f $prefix/model.gguf ]] || return 0

  local model=HuggingFaceTB/SmolLM2-135M-Instruct scratch=$prefix/scratch file
  step "Downloading $model, and converting it to build/llama/model.gguf"
  /usr/bin/python3 -m venv "$scratch"
  "$scratch/bin/pip" install --quiet --disable-pip-version-check gguf==0.19.0 huggingface_hub==2.8.0 numpy==2.4.6 >&2
  # Several at once would need the hub's listing, which a mirror may lack.
  for file in config.json model.safetensors tokenizer.json tokenizer_config.json; do
    "$scratch/bin/hf" download "$model" "$file" --quiet --local-dir "$scratch/model" >&2
  done
  "$scratch/bin/python" "$root/scripts/lib/smollm_to_gguf.py" "$scratch/model" "$scratch/model.gguf"
  mv "$scratch/model.gguf" "$prefix/"
  rm -r "$scratch"
}
