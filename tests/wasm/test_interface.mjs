// minfer.mjs as its users call it. The conformance suite covers each element type.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import ort, { env, InferenceSession, Tensor } from '../../build/wasm/minfer.mjs';
import { externalWeight, FLOAT32, INT64, map, model, node, STRING, value } from './models.mjs';

const floats = (...numbers) => new Float32Array(numbers);
const classifier = new URL('../../models/classifier.onnx', import.meta.url);

const sumAndProduct = model({
  inputs: [value('a', FLOAT32, ['batch', 2]), value('b', FLOAT32, [2])],
  nodes: [node('Add', ['a', 'b'], 'sum'), node('Mul', ['a', 'b'], 'product')],
  outputs: ['sum', 'product'],
});
const feeds = { a: new Tensor('float32', [1, 2, 3, 4], [2, 2]), b: new Tensor(floats(10, 20)) };

test('a session describes its model, and its results outlast the next run', async () => {
  const session = await ort.InferenceSession.create(sumAndProduct, {
    executionProviders: ['webgpu', 'wasm'],
  });
  assert.deepEqual(
    [session.inputNames, session.outputNames],
    [
      ['a', 'b'],
      ['sum', 'product'],
    ],
  );
  assert.deepEqual(session.inputMetadata[0], {
    name: 'a',
    isTensor: true,
    type: 'float32',
    shape: ['batch', 2],
  });
  const first = await session.run(feeds);
  const second = await session.run({
    ...feeds,
    a: new Tensor(floats(0, 5, 6).subarray(1), [1, 2]),
  });
  assert.deepEqual(first.sum, new Tensor('float32', [11, 22, 13, 24], [2, 2]));
  assert.deepEqual(second.product, new Tensor('float32', [50, 120], [1, 2]));
  await session.release();
  await assert.rejects(session.run(feeds), /released/);
});

test('a model comes from any kind of bytes, a path or a URL', async () => {
  const padded = Uint8Array.from([0, 0, 0, ...sumAndProduct, 0]);
  for (const source of [
    [padded.subarray(3, -1)],
    [padded.slice(3, -1).buffer, {}],
    [padded.buffer, 3, sumAndProduct.length],
    [new Blob([sumAndProduct])],
    [`data:application/octet-stream;base64,${sumAndProduct.toString('base64')}`],
  ])
    assert.deepEqual((await InferenceSession.create(...source)).inputNames, ['a', 'b']);
  const { metadata } = await InferenceSession.create(classifier.pathname);
  assert.equal(metadata['minfer.task'], 'classify');
});

test('fetches choose outputs and may give their tensors', async () => {
  const session = await InferenceSession.create(sumAndProduct);
  assert.deepEqual(Object.keys(await session.run(feeds, ['product'])), ['product']);
  assert.deepEqual(Object.keys(await session.run(feeds, { logSeverityLevel: 3 })), [
    'sum',
    'product',
  ]);
  const sum = new Tensor(new Float32Array(4), [2, 2]);
  assert.equal((await session.run(feeds, { sum })).sum, sum);
  assert.deepEqual(sum.data, floats(11, 22, 13, 24));
  await assert.rejects(session.run(feeds, { sum: sum.reshape([4]) }), /'sum' is float32 \[2,2\]/);
  await assert.rejects(session.run(feeds, ['total']), /no output 'total'/);
});

test('a tensor converts lists, and refuses data that does not fit', () => {
  assert.deepEqual(new Tensor('int64', [1, 2n]).data, new BigInt64Array([1n, 2n]));
  assert.deepEqual(new Tensor([true, false]), new Tensor('bool', new Uint8Array([1, 0]), [2]));
  assert.equal(new Tensor(new Uint8ClampedArray(4), [2, 2]).type, 'uint8');
  assert.equal(new Tensor(['a']).type, 'string');
  assert.equal(new Tensor('int4', new Uint8Array(2), [3]).size, 3);
  assert.throws(() => new Tensor('float32', [1, 2, 3], [2, 2]), /length of 3.*takes 4/);
  assert.throws(() => new Tensor('float32', new Float64Array(1)), /should be Float32Array/);
  assert.throws(() => new Tensor('bfloat16', [1.5]), /should be Uint16Array/);
  assert.throws(() => new Tensor('float32', [], [-1]), /dims/);
  assert.throws(() => new Tensor('float', [1]), /no element type 'float'/);
  assert.throws(() => new Tensor([1, 2]), /must be given/);
});

test('a wrong call names its cause, and leaves the session working', async () => {
  await assert.rejects(
    InferenceSession.create(Buffer.from('<!DOCTYPE html><html>')),
    /HTML|web page/,
  );
  await assert.rejects(InferenceSession.create(42), /expected bytes/);
  await assert.rejects(
    InferenceSession.create(sumAndProduct, { executionProviders: ['webgl'] }),
    /none of: webgl/,
  );
  await assert.rejects(
    InferenceSession.create(sumAndProduct, { minfer: { precision: 'f8' } }),
    /unknown precision 'f8'/,
  );
  const session = await InferenceSession.create(sumAndProduct);
  await session.run(feeds);
  await assert.rejects(session.run({ a: feeds.a }), /'b' is not bound/);
  await assert.rejects(session.run({ ...feeds, c: feeds.b }), /no input.*'c'/);
  await assert.rejects(session.run({ ...feeds, b: floats(1, 2) }), /'b' should be a Tensor/);
  await assert.rejects(session.run({ ...feeds, b: new Tensor('int32', [1, 2]) }), /int32.*float32/);
  await assert.rejects(session.run({ ...feeds, b: new Tensor(floats(1, 2, 3)) }), /'b'.*3/);
  await assert.rejects(session.run([feeds.a]), /feeds should be an object/);
  assert.deepEqual((await session.run(feeds)).sum.data, floats(11, 22, 13, 24));
});

test('strings and names are kept as they are', async () => {
  const inputs = [value('__proto__', STRING, [3])];
  const nodes = [node('StringConcat', ['__proto__', '__proto__'], 'größe')];
  const session = await InferenceSession.create(model({ inputs, nodes, outputs: ['größe'] }));
  const results = await session.run({ ['__proto__']: new Tensor(['\ufeff猫', 'a\0b', '']) });
  assert.deepEqual(results.größe.data, ['\ufeff猫\ufeff猫', 'a\0ba\0b', '']);
});

test('maps go in and out', async () => {
  const nodes = [
    node('ai.onnx.ml.DictVectorizer', 'x', 'row', { string_vocabulary: ['p', 'q'] }),
    node('ai.onnx.ml.ZipMap', 'row', 'y', { classlabels_strings: ['no', 'yes'] }),
  ];
  const session = await InferenceSession.create(
    model({ inputs: [map('x', STRING)], nodes, outputs: ['y'] }),
  );
  const { y } = await session.run({ x: new Map([['q', 0.5]]) });
  assert.deepEqual(y, [
    new Map([
      ['no', 0],
      ['yes', 0.5],
    ]),
  ]);
});

test('external data comes from the options alone', async () => {
  const weights = [externalWeight('w', [2], './data/w.bin')];
  const bytes = model({ inputs: [], weights, nodes: [node('Neg', 'w', 'y')], outputs: ['y'] });
  const externalData = [{ path: 'data/w.bin', data: floats(1, 2).buffer }];
  const session = await InferenceSession.create(bytes, { externalData });
  assert.deepEqual((await session.run({})).y.data, floats(-1, -2));
  await assert.rejects(InferenceSession.create(bytes), /data\/w.bin.*externalData/);
});

test('env says where the module is, and a failure to load it is not remembered', async () => {
  const folder = new URL('../../build/wasm/', import.meta.url);
  env.wasm.wasmPaths = `${folder.pathname}missing/`;
  await assert.rejects(InferenceSession.create(sumAndProduct), /missing\/minfer.wasm/);
  env.wasm.wasmBinary = readFileSync(new URL('minfer.wasm', folder));
  await InferenceSession.create(sumAndProduct);
  // In an engine without relaxed SIMD, this takes the plain module.
  Object.assign(env.wasm, { wasmBinary: undefined, wasmPaths: folder.href, simd: 'relaxed' });
  assert.deepEqual(
    (await (await InferenceSession.create(sumAndProduct)).run(feeds)).sum.dims,
    [2, 2],
  );
  Object.assign(env.wasm, { wasmPaths: undefined, simd: true });
});

test('a model that is too large for the address space says so', async () => {
  const tooLarge = /32-bit address space/;
  await assert.rejects(InferenceSession.create(new Uint8Array(2 ** 31)), tooLarge);
  const weights = [externalWeight('w', [32768, 16384], 'w.bin')];
  const heavy = model({ inputs: [], weights, nodes: [node('Neg', 'w', 'y')], outputs: ['y'] });
  await assert.rejects(InferenceSession.create(heavy), tooLarge);

  // Five outputs of this many floats.
  const outputs = ['a', 'b', 'c', 'd', 'e'];
  const inputs = outputs.map((name) => value(`${name}_shape`, INT64, [1]));
  const nodes = outputs.map((name) => node('ConstantOfShape', `${name}_shape`, name));
  const session = await InferenceSession.create(model({ inputs, nodes, outputs }));
  const run = (count) =>
    session.run(
      Object.fromEntries(session.inputNames.map((name) => [name, new Tensor('int64', [count])])),
    );
  await assert.rejects(run(2 ** 32 + 1), tooLarge);
  await assert.rejects(run(2 ** 28 - 1024), tooLarge);
  assert.deepEqual((await run(2)).e.data, floats(0, 0));
});
