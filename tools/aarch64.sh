# shellcheck shell=bash
# What the Arm stages share: the cross-build, on top of common.sh.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

configure_aarch64() {
    need_build_tools xz-utils qemu-user
    if [[ $(uname -m) == aarch64 ]]; then
        need check
    else
        need dpkg
        dpkg --print-foreign-architectures | grep -qx arm64 || as_root dpkg --add-architecture arm64
        need gcc-aarch64-linux-gnu libc6-dev-arm64-cross libgomp1:arm64 check:arm64 \
            lib{protobuf-c,stb,cjson,exif,jpeg,webp}-dev:arm64
    fi
    configure aarch64 --preset aarch64 -DMINFER_TESTS=ON
}
