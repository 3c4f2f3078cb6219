// `minfer check --verbose` through minfer.mjs, for tests/conformance/run:
//
//     node tests/wasm/check.mjs check FOLDER [--relaxed] [--rtol R] [--atol A] [--precision P]
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { env, InferenceSession } from '../../build/wasm/minfer.mjs';
import { compare, readSignature } from './values.mjs';

const [text, flag] = [{ type: 'string' }, { type: 'boolean' }];
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { rtol: text, atol: text, precision: text, isa: text, relaxed: flag, verbose: flag },
});
const tolerance = { rtol: Number(flags.rtol ?? 1e-3), atol: Number(flags.atol ?? 1e-7) };
if (flags.relaxed) {
  if (parseInt(process.versions.node) < 22) setFlagsFromString('--experimental-wasm-relaxed-simd');
  env.wasm.wasmPaths = { wasm: new URL('../../build/wasm/minfer-relaxed.wasm', import.meta.url) };
}

function findCases(folder) {
  if (existsSync(join(folder, 'model.onnx'))) return [folder];
  const folders = readdirSync(folder, { withFileTypes: true }).filter((entry) =>
    entry.isDirectory(),
  );
  return folders.flatMap(({ name }) => findCases(join(folder, name)));
}

async function check(folder) {
  const model = readFileSync(join(folder, 'model.onnx'));
  const { inputs, outputs, weights } = readSignature(model);
  const names = readdirSync(folder).sort();
  const sets = names.filter((name) => name.startsWith('test_data_set_'));
  const externalData = names
    .filter((name) => !sets.includes(name))
    .map((path) => ({ path, data: join(folder, path) }));
  const { isa, precision } = flags;
  const inputFiles = (set) => readdirSync(join(folder, set)).filter((n) => n.startsWith('input_'));
  // A data set that has a file for every input overrides those that have an initializer.
  const overrides = (set) => inputFiles(set).length === inputs.length;
  const override = inputs.map(({ name }) => name).filter((name) => weights.includes(name));
  const minfer = { isa, precision, override: sets.some(overrides) ? override : [] };
  const session = await InferenceSession.create(model, { externalData, minfer });
  if (sets.length === 0) throw new Error('there is no data set');
  for (const set of sets) {
    const file = (role, index) => readFileSync(join(folder, set, `${role}_${index}.pb`));
    const fed = inputs.filter(({ name }) => overrides(set) || !weights.includes(name));
    const feeds = fed.map(({ name, read }, index) => [name, read(file('input', index))]);
    const results = await session.run(Object.fromEntries(feeds));
    outputs.forEach(({ name, read }, index) =>
      compare(results[name], read(file('output', index)), tolerance),
    );
  }
  await session.release();
}

for (const folder of positionals.slice(1).flatMap(findCases)) {
  try {
    await check(folder);
    console.log(`ok   ${folder}`);
  } catch (error) {
    console.log(`FAIL ${folder}: ${error.message}`);
    process.exitCode = 1;
  }
}
