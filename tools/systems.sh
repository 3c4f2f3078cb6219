# shellcheck shell=bash
# What the stages for other systems share, on top of common.sh.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Unpacks Debian's sources of the dependencies into build/sources. apt is given lists of its own, so
# the machine's settings stay as they are. They leave out the security suite, whose sources mirrors
# often lack, so these builds are for testing.
fetch_sources() {
    [[ -d build/sources ]] && return
    need dpkg-dev
    local work=$PWD/build/sources.partial
    rm -rf "$work"
    mkdir -p "$work/apt/lists/partial"
    # shellcheck disable=SC2016 # these are apt's variables
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT) #$(ORIGIN)' \
        'Created-By: Packages' | grep -E ' (main|universe) #(Debian|Ubuntu)$' |
        grep -v -- '-security ' | sort -u >"$work/apt/sources.list" || fail "apt has no lists; run apt-get update"
    local apt=(env -C "$work" apt-get -o Acquire::Retries=3 -o Dir::Cache="$work/apt"
        -o Dir::Etc::SourceList="$work/apt/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$work/apt/lists")
    echo "Fetching the dependencies' sources into build/sources" >&2
    quietly "${apt[@]}" update
    quietly "${apt[@]}" source --only-source protobuf-c cjson libstb libexif libjpeg-turbo libwebp
    rm -r "$work/apt"
    mv "$work" build/sources
}

# configure_system PRESET [CMAKE_OPTION...] sets up build/PRESET, with the dependencies built in.
configure_system() {
    need cmake ninja-build
    fetch_sources
    configure "$1" --preset "$1" -DMINFER_SOURCES="$PWD/build/sources" "${@:2}"
}

# For a stage that shows only behaviour: it compiles several times as fast, and runs slowly.
# shellcheck disable=SC2034 # for the stages
quick_build=(-DCMAKE_BUILD_TYPE=Quick "-DCMAKE_C_FLAGS_QUICK=-O0 -DNDEBUG -DMF_COMPACT")

need_node_tests() {
    [[ -d build/node-tests ]] || write_node_tests
}

# Also sets $scratch. Wine's server stays up between the programs, until the script ends.
start_wine() {
    make_scratch
    # Wine reads names by the locale.
    export LC_ALL=C.UTF-8 WINEPREFIX=$PWD/build/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml="
    mkdir -p "$WINEPREFIX"
    wineserver --persistent=60 || true
    trap 'wineserver --kill; rm -rf "$scratch"' EXIT
    wineboot --init &>"$scratch/boot" </dev/null || fail "Wine does not start: $(cat "$scratch/boot")"
}
