# shellcheck shell=bash
# What tools/demo, tools/test and the stages share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
jobs=$(getconf _NPROCESSORS_ONLN)
if command -v nproc >/dev/null; then jobs=$(nproc); fi

fail() {
    echo "error: $*" >&2
    exit 1
}

# skip WHAT REASON reports a check that cannot run here. The reason says what it needs.
#
# tools/test names a file in MINFER_SKIPS, and counts its lines at the end. The tests in C
# (tests/support/main.c) and in Python (tests/conftest.py) append to it in the same form.
skip() {
    echo "skipped: $1 $2"
    printf '%s\t%s\n' "$2" "$1" >>"${MINFER_SKIPS:-/dev/null}"
}

# The reason that fails a CI run. tests/support/files.c and tests/python/conftest.py give it too.
# shellcheck disable=SC2034 # for the scripts that source this
needs_data="needs outside data"

has_header() {
    echo "#include <$1>" | "${2:-${CC:-cc}}" -E -x c - &>/dev/null
}

# Whether the machine has what a Debian package gives, however it came there.
has() {
    case $1 in
    gcc) command -v "${CC:-cc}" ;;
    libc6-dev) has_header stdio.h ;;
    ninja-build) command -v ninja ;;
    protobuf-c-compiler) command -v protoc-c ;;
    libprotobuf-c-dev) has_header protobuf-c/protobuf-c.h ;;
    libstb-dev) has_header stb/stb_image.h ;;
    libcjson-dev) has_header cjson/cJSON.h ;;
    libexif-dev) has_header libexif/exif-data.h ;;
    libjpeg-dev) has_header jpeglib.h ;;
    libwebp-dev) has_header webp/demux.h ;;
    check) has_header check.h ;;
    xz-utils) command -v xz ;;
    binutils) command -v nm ;;
    iproute2) command -v ip ;;
    dpkg-dev) command -v dpkg-shlibdeps ;;
    libomp-dev) has_header omp.h clang ;;
    libclang-rt-dev) compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.asan*" ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    python3-dev) test -e "$(python3 -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h" ;;
    *) command -v "$1" || [[ $(dpkg-query -W -f '${db:Status-Status}' "$1") == installed ]] ;;
    esac &>/dev/null
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing, or names them where it cannot.
need() {
    local package missing=()
    for package; do has "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null ||
        fail "install this system's versions of these Debian packages: ${missing[*]}"
    ((EUID == 0)) || command -v sudo >/dev/null ||
        fail "there is no sudo here; as root, run: apt-get install ${missing[*]}"
    echo "Installing ${missing[*]}" >&2
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq
        -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300)
    # One broken source fails the update, though the others may have all that is needed.
    as_root "${apt[@]}" update >&2 || true
    quietly as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

need_build_tools() {
    need gcc libc6-dev cmake make ninja-build pkg-config protobuf-c-compiler libprotobuf-c-dev \
        libstb-dev libcjson-dev libexif-dev libjpeg-dev libwebp-dev "$@"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        sed -E '/^\[[0-9]+\/[0-9]+\] /d' <<<"$output" >&2 # without Ninja's progress
        fail "this failed: $*"
    }
}

# configure NAME [CMAKE_OPTION...] sets up build/NAME.
configure() {
    quietly cmake -S . -B "build/$1" -G Ninja -DMINFER_WERROR="${MINFER_WERROR:-OFF}" \
        -DMINFER_DATA="${MINFER_DATA:-}" "${@:2}"
}

# build NAME [TARGET...] shows its progress on a terminal.
build() {
    local command=(ninja -C "build/$1" -j "$jobs" "${@:2}")
    if [[ -t 2 ]]; then "${command[@]}" >&2; else quietly "${command[@]}"; fi
}

# The build that the demo runs, with the tests and the examples beside it.
# shellcheck disable=SC2120 # most stages have no options to add
configure_release() {
    need_build_tools check xz-utils
    configure release -DMINFER_TESTS=ON -DMINFER_EXAMPLES=ON -DMINFER_OPENCL=OFF "$@"
}

# What the OpenCL back end is built with, and PoCL, a driver that runs it on the CPU. The compiled
# kernels stay in the checkout, and PoCL compiles each once, not again for its size of group.
need_opencl() {
    need ocl-icd-opencl-dev libclblast-dev pocl-opencl-icd
    export MINFER_CACHE=$PWD/build/kernel-cache POCL_CACHE_DIR=$PWD/build/kernel-cache/pocl
    export POCL_WORK_GROUP_SPECIALIZATION=0
}

# Sets $ort_include to the folder of ONNX Runtime's headers: MINFER_ORT_INCLUDE, or else that of
# conda-forge's package where there is micromamba. It is empty if there is neither.
find_ort_headers() {
    ort_include=${MINFER_ORT_INCLUDE:-}
    if [[ $ort_include ]] || ! command -v micromamba >/dev/null; then return; fi
    local prefix=$PWD/build/onnxruntime-cpp
    [[ -d $prefix/include ]] ||
        quietly micromamba create -y -p "$prefix" -c conda-forge --no-deps onnxruntime-cpp
    ort_include=$(find "$prefix/include" -name onnxruntime_c_api.h -printf %h -quit)
}

# Sets $isolated to the words that run a command with loopback as its only network. It is empty if
# the machine refuses that.
find_isolation() {
    isolated=(unshare --net)
    ((EUID == 0)) || isolated+=(--map-root-user)
    isolated+=(sh -c 'ip link set lo up && exec "$@"' sh)
    if ! "${isolated[@]}" true; then
        echo "This machine refuses a network namespace."
        isolated=()
    fi
}

# run_tests NAME [CTEST_OPTION...]
run_tests() {
    without_aslr ctest --test-dir "build/$1" -j "$jobs" --output-on-failure --no-tests=error "${@:2}"
}

# Runs a command without address-space randomisation (ASLR), where that is allowed. Older sanitizer
# runtimes crash at random under a recent kernel's ASLR. Their leak check can also misread the bounds
# of thread-local blocks and crash (google/sanitizers#1322), so it is told not to track those.
without_aslr() {
    local -x ASAN_OPTIONS=intercept_tls_get_addr=0:${ASAN_OPTIONS:-}
    if setarch -R true 2>/dev/null; then setarch -R "$@"; else "$@"; fi
}

# Unpacks what programs for release 0.1 were built from (tests/compatibility/README.md) into
# $scratch, and sets $old_release to its folder.
unpack_old_release() {
    need xz-utils
    old_release=$scratch/0.1
    mkdir "$old_release"
    tar -xf tests/compatibility/release-0.1.tar.xz -C "$old_release"
}

# Commits the project's files, as they are now, to a repository in $scratch, and sets $repository to
# its URL.
make_repository() {
    need git
    local git=(git -C "$scratch/repository" -c user.name=test -c user.email=test@localhost)
    mkdir "$scratch/repository"
    project_files . | xargs -d '\n' cp --parents -t "$scratch/repository"
    quietly "${git[@]}" init --initial-branch main
    quietly "${git[@]}" add --all
    quietly "${git[@]}" commit --no-gpg-sign --no-verify -m Snapshot
    # shellcheck disable=SC2034 # for the caller
    repository=file://$scratch/repository
}

# Sets $scratch to an empty folder outside the checkout, which lasts until the script ends.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}

# expect_cat WHAT COMMAND... runs a classifier on the bundled model and photo.
expect_cat() {
    local answer
    answer=$("${@:2}" "$PWD/models/classifier.onnx" "$PWD/models/cat.jpg") || fail "$1: it failed"
    [[ $answer == *tabby* || $answer == *"tiger cat"* || $answer == *"Egyptian cat"* ]] ||
        fail "$1: it sees no cat: $answer"
    echo "ok: $1"
}

# check_examples FOLDER runs the programs example_* that were built there.
check_examples() {
    expect_cat "the example that classifies" "$1/example_classify"
    expect_cat "the example with the image library" "$1/example_recognise"
    [[ $("$1/example_threads" models/classifier.onnx | grep -c scores) == 4 ]] || fail example_threads
    echo "ok: the example with threads"

    local speech detector=${MINFER_DATA:-}/real-models/silero_vad.onnx
    if [[ ! -f $detector ]]; then
        skip "the example with a stream" "$needs_data"
        return
    fi
    speech=$(head -c $((3 * 512 * 4)) /dev/zero | "$1/example_stream" "$detector")
    # The samples never change, so only the state that is fed back can change the answer.
    # These are ONNX Runtime's figures.
    [[ $(awk '{ print $4 }' <<<"$speech" | xargs) == "0.002 0.007 0.009" ]] ||
        fail "example_stream gave: $speech"
    echo "ok: the example with a stream"
}

# The project's files that match the patterns, whether committed yet or not.
project_files() {
    git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
        if [[ -e $file ]]; then echo "$file"; fi
    done
}

# use_python [REQUIREMENTS...] puts the virtual environment build/venv first on the PATH, with those
# files' packages in it. By default they are all that the project's checks use.
use_python() {
    need python3 python3-venv python3-dev
    (($#)) || set -- tests/conformance/requirements.txt tools/requirements-dev.txt
    local wanted installed
    for wanted; do
        installed=build/venv/installed-${wanted//\//-}
        cmp -s "$wanted" "$installed" && continue
        echo "Installing $wanted into build/venv" >&2
        python3 -m venv build/venv
        quietly build/venv/bin/pip install --retries 8 --no-compile -r "$wanted"
        cp "$wanted" "$installed"
    done
    PATH=$PWD/build/venv/bin:$PATH
    # Otherwise each of Ray's processes compiles Ray anew, and may miss its deadline to start.
    unset PYTHONDONTWRITEBYTECODE
}

# Writes the standard's node tests to build/node-tests. The folder stays, for `minfer check`, for the
# stages of other systems, and for ctest's entry conformance/node.
write_node_tests() {
    use_python tests/conformance/requirements.txt
    local cases=$PWD/build/node-tests
    rm -rf "$cases" "$cases.partial"
    # NumPy's AVX-512 loops round differently, and the expected values should not depend on the CPU.
    NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" \
        python tests/conformance/write_node_tests.py "$cases.partial"
    mv "$cases.partial" "$cases"
}
