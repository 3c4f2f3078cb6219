name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      # The linters' and compilers' versions are Debian 12's, and its apt serves the arm64 libraries.
      image: debian:12
      # For the network namespace of the Ray tests, and for the sanitizers, which switch ASLR off.
      options: --cap-add SYS_ADMIN --cap-add NET_ADMIN --security-opt seccomp=unconfined --shm-size 1g
    env:
      # The outside test data is not in the repository. The run's closing lines count what it skipped.
      MINFER_DATA: none
    steps:
      - name: Install git, so that the checkout is a repository
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Trust the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # The job above only links for macOS, and runs the Windows build in Wine. These use the systems.
  macos:
    runs-on: macos-14
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Ninja, and a bash newer than Apple's
        run: brew install bash ninja
      - name: Write the standard's node tests
        run: |
          pip install -r tests/conformance/requirements.txt
          python tests/conformance/write_node_tests.py build/node-tests
      - run: cmake -B build/native -G Ninja -DMINFER_FETCH=ON
      - run: cmake --build build/native --target all check_system
      - run: tests/systems/run build/native

  windows:
    runs-on: windows-2022
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        compiler: [gcc, clang-cl]
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep the scripts' line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Write the standard's node tests
        run: |
          pip install ninja -r tests/conformance/requirements.txt
          python tests/conformance/write_node_tests.py build/node-tests
      - name: Build with MinGW
        if: matrix.compiler == 'gcc'
        run: |
          cmake -B build/native -G Ninja -DMINFER_FETCH=ON -DCMAKE_C_COMPILER=gcc
          cmake --build build/native --target all check_system
      - name: Build with clang-cl
        if: matrix.compiler == 'clang-cl'
        shell: cmd
        run: |
          call "%ProgramFiles%\Microsoft Visual Studio\2022\Enterprise\VC\Auxiliary\Build\vcvars64.bat"
          "%VCPKG_INSTALLATION_ROOT%\vcpkg" install --triplet x64-windows pthreads getopt || exit /b
          set packages=%VCPKG_INSTALLATION_ROOT%\installed\x64-windows
          cmake -B build/native -G Ninja -DMINFER_FETCH=ON -DCMAKE_C_COMPILER=clang-cl ^
            -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=%packages% || exit /b
          cmake --build build/native --target all check_system || exit /b
          copy %packages%\bin\*.dll build\native
      - run: tests/systems/run build/native
