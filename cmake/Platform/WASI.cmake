# What CMake needs to know of WebAssembly's system interface. It has this file itself from 3.31 on.
set(WASI 1)
