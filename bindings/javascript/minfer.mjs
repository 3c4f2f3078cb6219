// minfer for Node and browsers, with the interface of onnxruntime-web. minfer.d.mts describes it.
//
// It is one file with no dependencies, so that a page needs only this and minfer.wasm. In order:
// tensors, loading, the calls into C, values on their way in and out, and sessions.

export const env = { wasm: { simd: true, wasmPaths: undefined, wasmBinary: undefined } };

// ---- Tensors ----

// An element type's name, its array and its bits, in the order of ONNX's numbers from 1 on.
const TYPES = [
  ['float32', Float32Array, 32],
  ['uint8', Uint8Array, 8],
  ['int8', Int8Array, 8],
  ['uint16', Uint16Array, 16],
  ['int16', Int16Array, 16],
  ['int32', Int32Array, 32],
  ['int64', BigInt64Array, 64],
  ['string', Array, 0],
  ['bool', Uint8Array, 8],
  ['float16', globalThis.Float16Array ?? Uint16Array, 16],
  ['float64', Float64Array, 64],
  ['uint32', Uint32Array, 32],
  ['uint64', BigUint64Array, 64],
  ['complex64', Float32Array, 64],
  ['complex128', Float64Array, 128],
  ['bfloat16', Uint16Array, 16],
  ['float8e4m3fn', Uint8Array, 8],
  ['float8e4m3fnuz', Uint8Array, 8],
  ['float8e5m2', Uint8Array, 8],
  ['float8e5m2fnuz', Uint8Array, 8],
  ['uint4', Uint8Array, 4],
  ['int4', Uint8Array, 4],
  ['float4e2m1', Uint8Array, 4],
  ['float8e8m0', Uint8Array, 8],
  ['uint2', Uint8Array, 2],
  ['int2', Uint8Array, 2],
  ['float6e2m3', Uint8Array, 6],
  ['float6e3m2', Uint8Array, 6],
].map(([name, array, bits], index) => ({ name, array, bits, number: index + 1 }));

function typeNamed(name) {
  const type = TYPES.find((each) => each.name === name);
  if (!type) throw new TypeError(`there is no element type '${name}'`);
  return type;
}

// The name of an array's class, which unlike `instanceof` holds across frames and workers.
const classOf = (data) => data?.[Symbol.toStringTag] ?? data?.constructor?.name;

function typeOfData(data) {
  const ofList = Array.isArray(data) && { string: 'string', boolean: 'bool' }[typeof data[0]];
  const array = classOf(data).replace('Clamped', '');
  const name =
    ofList || (ArrayBuffer.isView(data) && TYPES.find((t) => t.array.name === array)?.name);
  if (!name) throw new TypeError(`the element type of this ${array} must be given`);
  return name;
}

function dataOfType(data, { name, array, bits }) {
  if (classOf(data) === array.name) return data;
  // These hold the right bits under another name.
  if (classOf(data) === { uint8: 'Uint8ClampedArray', float16: 'Uint16Array' }[name])
    return new array(data.buffer, data.byteOffset, data.length);
  const holdsBits = bits < 8 || (name.includes('float') && !array.name.startsWith('Float'));
  if (!Array.isArray(data) || holdsBits)
    throw new TypeError(`the data of ${name} should be ${array.name}, not ${classOf(data)}`);
  return array.from(data, array.name.startsWith('Big') ? BigInt : Number);
}

export class Tensor {
  constructor(type, data, dims) {
    if (typeof type !== 'string') [type, data, dims] = [typeOfData(type ?? []), type, data];
    const element = typeNamed(type);
    this.type = type;
    this.data = dataOfType(data, element);
    // How many entries of the array an element takes: two if complex, and under one if packed.
    const entries = element.bits / (8 * element.array.BYTES_PER_ELEMENT) || 1;
    dims ??= [Math.floor(this.data.length / entries)];
    if (!Array.isArray(dims) || !dims.every((dim) => Number.isSafeInteger(dim) && dim >= 0))
      throw new RangeError(`dims should be a list of whole numbers from 0 up, not [${dims}]`);
    this.dims = dims;
    this.size = dims.reduce((product, dim) => product * dim, 1);
    const needed = Math.ceil(this.size * entries);
    if (this.data.length !== needed)
      throw new RangeError(
        `the data has a length of ${this.data.length}, and ${type} [${dims}] takes ${needed}`,
      );
  }

  get location() {
    return 'cpu';
  }

  async getData() {
    return this.data;
  }

  reshape(dims) {
    return new Tensor(this.type, this.data, dims);
  }

  // The garbage collector owns the data, so there is nothing to free.
  dispose() {}
}

// ---- Loading ----

async function loadBytes(source) {
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (classOf(source)?.endsWith('ArrayBuffer')) return new Uint8Array(source);
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (typeof source !== 'string' && !(source instanceof URL))
    throw new TypeError(`expected bytes, a Blob, a path or a URL, not ${classOf(source)}`);
  if (globalThis.process?.versions?.node && !/^(https?|data|blob):/.test(source)) {
    const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ 'node:fs/promises');
    return files.readFile(/^file:/.test(source) ? new URL(source) : source);
  }
  const response = await fetch(source);
  if (!response.ok) throw new Error(`cannot fetch '${source}': status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

// Validates a module whose one function is (drop (f32x4.relaxed_madd x x x)), for a local x.
function hasRelaxedSimd() {
  const header = [0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 3, 2, 1, 0];
  const code = [10, 16, 1, 14, 1, 1, 123, 32, 0, 32, 0, 32, 0, 253, 133, 2, 26, 11];
  return WebAssembly.validate(new Uint8Array([...header, ...code]));
}

const compiled = new Map();

// The compiled module that `env` asks for. All sessions share it.
function loadModule() {
  const { simd, wasmPaths, wasmBinary } = env.wasm;
  const relaxed = simd === 'relaxed' && hasRelaxedSimd();
  // Bundlers look for exactly this form.
  const beside = relaxed
    ? new URL('minfer-relaxed.wasm', import.meta.url)
    : new URL('minfer.wasm', import.meta.url);
  const inFolder = `${wasmPaths}minfer${relaxed ? '-relaxed' : ''}.wasm`;
  const source =
    wasmBinary ?? (typeof wasmPaths === 'string' ? inFolder : wasmPaths?.wasm) ?? beside.href;
  if (!compiled.has(source)) {
    const module = loadBytes(source).then((bytes) => WebAssembly.compile(bytes));
    compiled.set(source, module);
    module.catch(() => compiled.delete(source));
  }
  return compiled.get(source);
}

// ---- The calls into C ----

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const plainPath = (path) =>
  path
    .split('/')
    .filter((part) => part !== '' && part !== '.')
    .join('/');

// The C library imports some of WASI. The environment is empty, and any other call is refused.
function systemInterface(runtime) {
  const ENOSYS = 52;
  const environ_sizes_get = (...sizes) => {
    for (const size of sizes) runtime.view(Uint32Array, size, 1)[0] = 0;
    return 0;
  };
  return new Proxy({ environ_sizes_get }, { get: (calls, name) => calls[name] ?? (() => ENOSYS) });
}

// One instance of the module. WebAssembly's memory never shrinks, so each session has an instance
// of its own: all of that memory goes when the session does.
class Runtime {
  files = new Map(); // that core/os/wasm.c may read, by their plain paths
  #cleanups = [];

  static async create() {
    const runtime = new Runtime();
    const file = (path) => runtime.files.get(plainPath(runtime.text(path)));
    const host = {
      seconds: () => (performance.timeOrigin + performance.now()) / 1000,
      fileSize: (path) => file(path)?.length ?? -1,
      readFile: (path, to) => runtime.view(Uint8Array, to).set(file(path)),
    };
    const imports = { host, wasi_snapshot_preview1: systemInterface(runtime) };
    runtime.c = (await WebAssembly.instantiate(await loadModule(), imports)).exports;
    runtime.c._initialize();
    return runtime;
  }

  // It holds until the next call into C, which may grow the memory. A pointer comes from C as a
  // signed number, so it is negative beyond 2 GiB.
  view(array, pointer, length) {
    return new array(this.c.memory.buffer, pointer >>> 0, length);
  }

  text(pointer) {
    const rest = this.view(Uint8Array, pointer);
    return pointer ? decoder.decode(rest.subarray(0, rest.indexOf(0))) : undefined;
  }

  check(status) {
    if (status === 0) return;
    const message = this.text(this.c.minfer_last_error());
    const hint = "; the model and its tensors must fit in WebAssembly's 32-bit address space";
    const exhausted = message.includes('out of memory') && !message.includes('over the limit');
    throw new Error(exhausted ? message + hint : message);
  }

  // What is copied or made within `work` is freed at its end.
  withTemporaries(work) {
    try {
      return work();
    } finally {
      while (this.#cleanups.length > 0) this.#cleanups.pop()();
    }
  }

  atEnd(cleanup) {
    this.#cleanups.push(cleanup);
  }

  copy(array) {
    const size = array.byteLength;
    const pointer = size < 2 ** 31 ? this.c.malloc(size || 1) : 0;
    if (!pointer) throw new Error(`${size} bytes are too large for a 32-bit address space`);
    this.atEnd(() => this.c.free(pointer));
    this.view(Uint8Array, pointer).set(new Uint8Array(array.buffer, array.byteOffset, size));
    return pointer;
  }

  copyText(text) {
    return this.copy(encoder.encode(`${text}\0`));
  }

  // Calls a function that gives a status, and its result through its last argument.
  make(create, ...operands) {
    const place = this.copy(new Uint32Array(1));
    this.check(create(...operands, place));
    return this.view(Uint32Array, place, 1)[0];
  }
}

// ---- Values ----

const SEQUENCE = 1;
const NONE = 2;

// The arguments that minfer_bind takes for a tensor of numbers.
function copyTensor(runtime, { type, dims, data }) {
  const shape = runtime.copy(BigInt64Array.from(dims, BigInt));
  return [typeNamed(type).number, shape, dims.length, runtime.copy(data), data.byteLength];
}

function newValue(runtime, given) {
  const { c } = runtime;
  const words = (list) => runtime.copy(Uint32Array.from(list));
  let value;
  if (Array.isArray(given)) {
    const items = words(given.map((item) => newValue(runtime, item)));
    value = runtime.make(c.minfer_value_new_sequence, items, given.length);
  } else if (given instanceof Map) {
    const keys = [...given.keys()];
    const lists = [
      new Tensor(typeof keys[0] === 'string' ? 'string' : 'int64', keys),
      new Tensor('float32', [...given.values()]),
    ];
    value = runtime.make(c.minfer_value_new_map, ...lists.map((list) => newValue(runtime, list)));
  } else if (given.type === 'string') {
    const { data, dims } = new Tensor('string', given.data, given.dims);
    const texts = data.map((text) => encoder.encode(text));
    const shape = runtime.copy(BigInt64Array.from(dims, BigInt));
    const lists = [words(texts.map((t) => runtime.copy(t))), words(texts.map((t) => t.length))];
    value = runtime.make(c.minfer_value_new_strings, shape, dims.length, ...lists);
  } else {
    value = runtime.make(c.minfer_value_new_tensor, ...copyTensor(runtime, given));
  }
  runtime.atEnd(() => c.minfer_value_free(value));
  return value;
}

function readDims(runtime, value) {
  const rank = Math.max(runtime.c.minfer_value_rank(value), 0);
  return Array.from(runtime.view(BigInt64Array, runtime.c.minfer_value_dims(value), rank), Number);
}

function readTensor(runtime, value) {
  const { c } = runtime;
  const { name, array } = TYPES[c.minfer_value_dtype(value) - 1];
  const dims = readDims(runtime, value);
  if (name !== 'string') {
    const bytes = runtime.view(Uint8Array, c.minfer_value_data(value), c.minfer_value_bytes(value));
    return new Tensor(name, new array(bytes.slice().buffer), dims);
  }
  const size = runtime.copy(new Uint32Array(1));
  const texts = times(
    dims.reduce((product, dim) => product * dim, 1),
    (index) => {
      const start = c.minfer_value_string(value, index, size);
      return decoder.decode(runtime.view(Uint8Array, start, runtime.view(Uint32Array, size, 1)[0]));
    },
  );
  return new Tensor(name, texts, dims);
}

function readValue(runtime, value) {
  const { c } = runtime;
  if (c.minfer_value_kind(value) === NONE) return null;
  if (c.minfer_value_kind(value) === SEQUENCE)
    return times(c.minfer_value_item_count(value), (index) =>
      readValue(runtime, c.minfer_value_item(value, index)),
    );
  const tensor = readTensor(runtime, value);
  if (!c.minfer_value_keys(value)) return tensor;
  const keys = [...readTensor(runtime, c.minfer_value_keys(value)).data];
  const map = (row) => new Map(keys.map((key, i) => [key, tensor.data[row * keys.length + i]]));
  return tensor.dims.length === 2 ? times(tensor.dims[0], map) : map(0);
}

function describe(runtime, info) {
  const { c } = runtime;
  const name = runtime.text(c.minfer_value_name(info));
  if (c.minfer_value_kind(info) === SEQUENCE || c.minfer_value_keys(info))
    return { name, isTensor: false };
  const shape = readDims(runtime, info).map((dim, axis) =>
    dim >= 0 ? dim : (runtime.text(c.minfer_value_dim_name(info, axis)) ?? -1),
  );
  return { name, isTensor: true, type: TYPES[c.minfer_value_dtype(info) - 1]?.name, shape };
}

// Copies a result into a tensor that the caller gave for it.
function fill(target, result, name) {
  if (target.type !== result.type || `${target.dims}` !== `${result.dims}`)
    throw new Error(
      `output '${name}' is ${result.type} [${result.dims}], and its tensor ${target.type} [${target.dims}]`,
    );
  if (target.type === 'string') Object.assign(target.data, result.data);
  else target.data.set(result.data);
  return target;
}

// ---- Sessions ----

const MODEL_PATH = '/model.onnx';

function checkProviders(providers = []) {
  const names = providers.map((provider) => provider.name ?? provider);
  if (names.length > 0 && !names.includes('wasm') && !names.includes('cpu'))
    throw new Error(`minfer has the execution provider 'wasm', and none of: ${names.join(', ')}`);
}

function openModel(runtime, { graphOptimizationLevel, minfer }) {
  const { c } = runtime;
  const options = c.minfer_options_new();
  runtime.atEnd(() => c.minfer_options_free(options));
  const settings = { optimize: graphOptimizationLevel !== 'disabled', ...minfer };
  for (const [key, values] of Object.entries(settings))
    for (const value of [values ?? []].flat())
      runtime.check(c.minfer_options_set(options, runtime.copyText(key), runtime.copyText(value)));
  return runtime.make(c.minfer_open, runtime.copyText(MODEL_PATH), options);
}

export class InferenceSession {
  #runtime;
  #session;

  static async create(model, ...rest) {
    if (typeof rest[0] === 'number') {
      const length = typeof rest[1] === 'number' ? rest[1] : undefined;
      model = new Uint8Array(model, rest[0], length);
    }
    const options = rest.find((argument) => typeof argument === 'object') ?? {};
    checkProviders(options.executionProviders);
    const files = (options.externalData ?? []).map((file) =>
      typeof file === 'string' ? { path: file, data: file } : file,
    );
    files.push({ path: MODEL_PATH, data: model });
    const [runtime, ...contents] = await Promise.all([
      Runtime.create(),
      ...files.map(({ data }) => loadBytes(data)),
    ]);
    files.forEach(({ path }, index) => runtime.files.set(plainPath(path), contents[index]));
    runtime.atEnd(() => runtime.files.clear());
    return runtime.withTemporaries(() => new InferenceSession(runtime, options));
  }

  constructor(runtime, options) {
    if (!(runtime instanceof Runtime))
      throw new TypeError('a session is made with `await InferenceSession.create(model)`');
    const { c } = runtime;
    const model = openModel(runtime, options);
    this.#runtime = runtime;
    this.#session = runtime.make(c.minfer_session_new, model, 0);
    const list = (count, info) => times(count(model), (i) => describe(runtime, info(model, i)));
    this.inputMetadata = list(c.minfer_input_count, c.minfer_input_info);
    this.outputMetadata = list(c.minfer_output_count, c.minfer_output_info);
    this.inputNames = this.inputMetadata.map(({ name }) => name);
    this.outputNames = this.outputMetadata.map(({ name }) => name);
    const keys = times(c.minfer_metadata_count(model), (i) => c.minfer_metadata_key(model, i));
    this.metadata = Object.fromEntries(
      keys.map((key) => [runtime.text(key), runtime.text(c.minfer_metadata(model, key))]),
    );
  }

  async run(feeds, fetches) {
    const runtime = this.#runtime;
    if (!runtime) throw new Error('the session has been released');
    if (Object(feeds) !== feeds || Array.isArray(feeds) || feeds instanceof Tensor)
      throw new TypeError('feeds should be an object that has a tensor for each input name');
    const wanted = this.#wantedOutputs(fetches ?? {});
    return runtime.withTemporaries(() => {
      for (const [name, value] of Object.entries(feeds)) this.#bind(name, value);
      runtime.check(runtime.c.minfer_run(this.#session));
      return Object.fromEntries(
        wanted.map(([name, target]) => {
          const index = this.outputNames.indexOf(name);
          const result = readValue(runtime, runtime.c.minfer_output(this.#session, index));
          return [name, target ? fill(target, result, name) : result];
        }),
      );
    });
  }

  async release() {
    this.#runtime = undefined;
  }

  // Pairs of an output's name and the tensor for it, if any. An object that names no output is the
  // run's options.
  #wantedOutputs(fetches) {
    const isOutput = ([name]) => this.outputNames.includes(name);
    const listed = Array.isArray(fetches)
      ? fetches.map((name) => [name])
      : Object.entries(fetches).filter(isOutput);
    const unknown = listed.find((entry) => !isOutput(entry));
    if (unknown)
      throw new RangeError(
        `there is no output '${unknown[0]}'; there is: ${this.outputNames.join(', ')}`,
      );
    return listed.length > 0 ? listed : this.outputNames.map((name) => [name]);
  }

  #bind(name, value) {
    if (value === undefined || value === null) return;
    const runtime = this.#runtime;
    const { c } = runtime;
    const isList = Array.isArray(value) || value instanceof Map;
    if (![value].flat().every((item) => item instanceof Map || (item?.data && item.dims)))
      throw new TypeError(`input '${name}' should be a Tensor, not ${classOf(value)}`);
    const input = [this.#session, runtime.copyText(name)];
    runtime.check(
      isList || value.type === 'string'
        ? c.minfer_bind_value(...input, newValue(runtime, value))
        : c.minfer_bind(...input, ...copyTensor(runtime, value)),
    );
    runtime.atEnd(() => c.minfer_unbind(...input));
  }
}

export default { env, InferenceSession, Tensor };
