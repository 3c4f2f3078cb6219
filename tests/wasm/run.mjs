// Runs a test program that was built for WASI: node run.mjs PROGRAM [ARGUMENT...]
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { WASI } from 'node:wasi';

if (parseInt(process.versions.node) < 22) setFlagsFromString('--experimental-wasm-relaxed-simd');
// Node 20 may crash as it ends, if WASI's functions have been called by the engine's fast path.
setFlagsFromString('--no-turbo-fast-api-calls');
const args = process.argv.slice(2);
const skips = process.env.MINFER_SKIPS;
const preopens = skips ? { [dirname(skips)]: dirname(skips) } : {};
const wasi = new WASI({
  version: 'preview1',
  args,
  env: process.env,
  preopens,
  returnOnExit: true,
});
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), {
  wasi_snapshot_preview1: wasi.wasiImport,
  host: { seconds: () => performance.now() / 1000, fileSize: () => -1, readFile() {} },
});
process.exitCode = wasi.start(instance);
