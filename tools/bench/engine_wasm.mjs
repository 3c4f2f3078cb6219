// The other end of engine_wasm.py: answers a line of JSON with another, until its input ends.
import { createInterface } from 'node:readline';
import { setFlagsFromString } from 'node:v8';
import { env, InferenceSession, Tensor } from '../../build/wasm/minfer.mjs';

if (parseInt(process.versions.node) < 22) setFlagsFromString('--experimental-wasm-relaxed-simd');
env.wasm.wasmPaths = { wasm: new URL(`../../build/wasm/${process.argv[2]}`, import.meta.url) };

/** @type {InferenceSession} */
let session;
/** @type {Record<string, Tensor>} */
let feeds, results;

/** @param {[string, Tensor.Type, string, number[]]} input with its bytes in base64 */
function decode([name, type, bytes, dims]) {
  const array = new Tensor(type, []).data.constructor;
  const data = new array(Uint8Array.from(Buffer.from(bytes, 'base64')).buffer);
  return [name, new Tensor(type, data, dims)];
}

/** @param {Tensor} tensor */
const encode = ({ type, data, dims }) => [type, Buffer.from(data.buffer).toString('base64'), dims];

const methods = {
  open: async (path) => void (session = await InferenceSession.create(path)),
  bind: (inputs) => void (feeds = Object.fromEntries(inputs.map(decode))),
  run: async () => void (results = await session.run(feeds)),
  outputs: () => session.outputNames.map((name) => encode(results[name])),
  version: () => `in Node ${process.versions.node}`,
};

for await (const line of createInterface(process.stdin)) {
  const [method, argument] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await methods[method](argument) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
