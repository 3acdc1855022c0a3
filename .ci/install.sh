# Sourced by the scripts that need more than the machine's Rust.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_from_debian PACKAGE...
install_from_debian() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    as_root apt-get update -q
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -o DPkg::Lock::Timeout=300 install -qy --no-install-recommends "${missing[@]}"
}

# need PROGRAM [PACKAGE]: installs the package unless the program is there.
need() {
    command -v "$1" >/dev/null || install_from_debian "${2:-$1}"
}

# use_rust VERSION [PACKAGE]...: puts conda-forge's Rust first on the path, and sets `toolchain`.
use_rust() {
    local packages=(rust "rust-std-$(uname -m)-unknown-linux-gnu" "${@:2}")
    toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/millpond/rust-$1
    # Written last, so that an interrupted installation is done again.
    local receipt=$toolchain/installed
    if [[ ! -f $receipt || $(<"$receipt") != "${packages[*]}" ]]; then
        command -v micromamba >/dev/null || { echo "$0 needs micromamba" >&2; exit 1; }
        rm -rf "$toolchain"
        # The dependencies are a C compiler and its libraries, which the machine has.
        micromamba create --quiet --yes --prefix "$toolchain" --override-channels -c conda-forge \
            --no-deps "${packages[@]/%/==$1}"
        echo "${packages[*]}" >"$receipt"
    fi
    export PATH=$toolchain/bin:$PATH
}
