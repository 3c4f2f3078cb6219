// Reads the .pb files of ONNX's backend tests, and compares values, with no help from minfer's C.
import { Tensor } from '../../build/wasm/minfer.mjs';

// By ONNX's numbers.
const TYPES = `undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64
  uint32 uint64 complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz
  uint4 int4 float4e2m1 float8e8m0 uint2 int2 float6e2m3 float6e3m2`.split(/\s+/);
const ARRAYS = {
  float32: Float32Array,
  complex64: Float32Array,
  float64: Float64Array,
  complex128: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
};

class Reader {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  varint() {
    let value = 0n;
    for (let shift = 0n, byte = 128; byte >= 128; shift += 7n)
      value |= BigInt((byte = this.bytes[this.at++]) & 127) << shift;
    return value;
  }

  take(count) {
    return this.bytes.subarray(this.at, (this.at += count));
  }

  all(read) {
    const items = [];
    while (this.at < this.bytes.length) items.push(read(this));
    return items;
  }
}

// Gives a function from a field's number to its values: BigInts, or else bytes.
function parse(bytes) {
  const fields = new Reader(bytes).all((reader) => {
    const tag = Number(reader.varint());
    if ((tag & 7) === 0) return [tag >> 3, reader.varint()];
    return [tag >> 3, reader.take({ 1: 8, 5: 4 }[tag & 7] ?? Number(reader.varint()))];
  });
  return (wanted) => fields.filter(([number]) => number === wanted).map(([, value]) => value);
}

const integers = (values) =>
  values.flatMap((value) =>
    typeof value === 'bigint' ? value : new Reader(value).all((r) => r.varint()),
  );

function readTensor(bytes) {
  const field = parse(bytes);
  const type = TYPES[field(2)[0]];
  const dims = integers(field(1)).map(Number);
  if (type === 'string')
    return new Tensor(
      type,
      field(6).map((text) => `${text}`),
      dims,
    );
  const array = ARRAYS[type] ?? Uint8Array;
  const listed = integers([5, 7, 11].flatMap(field));
  if (listed.length === 0) {
    const raw = Uint8Array.from(Buffer.concat([9, 4, 10].flatMap(field)));
    return new Tensor(type, new array(raw.buffer), dims);
  }
  if (type.startsWith('float6')) {
    // Each has an entry of its own here, and four share three bytes in a tensor.
    const all = listed.reduceRight((bits, code) => (bits << 6n) | code, 0n);
    const length = Math.ceil((listed.length * 6) / 8);
    return new Tensor(
      type,
      Uint8Array.from({ length }, (_, i) => Number((all >> BigInt(8 * i)) & 255n)),
      dims,
    );
  }
  const convert = type.endsWith('int64') ? BigInt : (value) => Number(BigInt.asIntN(32, value));
  return new Tensor(type, array.from(listed, convert), dims);
}

// A file does not say what it holds, but the model's ValueInfoProto does.
function readValue(bytes, declared) {
  const field = parse(bytes);
  if (declared(4).length > 0) return field(3).map(readTensor);
  if (declared(9).length === 0) return readTensor(bytes);
  return (
    field(3).map(readTensor)[0] ?? field(5).map((list) => parse(list)(3).map(readTensor))[0] ?? null
  );
}

// For each input and each output of a model: its name, and a function that reads its file.
export function readSignature(model) {
  const graph = parse(parse(model)(7)[0]);
  const weights = graph(5).map((tensor) => `${parse(tensor)(8)[0]}`);
  const declare = (bytes) => {
    const info = parse(bytes);
    return { name: `${info(1)[0]}`, read: (file) => readValue(file, parse(info(2)[0] ?? [])) };
  };
  const inputs = graph(11).map(declare);
  return { inputs, outputs: graph(12).map(declare), weights };
}

function fromBits(bits, exponentBits, fractionBits) {
  const top = 2 ** exponentBits - 1;
  const exponent = (bits >> fractionBits) & top;
  const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
  const size = (fraction + Math.sign(exponent)) * 2 ** (Math.max(exponent, 1) - (top >> 1));
  return (bits >> 15 ? -1 : 1) * (exponent < top ? size : fraction ? NaN : Infinity);
}

function numbersOf({ type, data }) {
  const format = { float16: [5, 10], bfloat16: [8, 7] }[type];
  if (!format) return data;
  const bits = new Uint16Array(data.buffer, data.byteOffset, data.length);
  return Float32Array.from(bits, (each) => fromBits(each, ...format));
}

// Throws unless they agree, by the rules of `minfer check`. Floats narrower than 16 bits must have the same bits.
export function compare(actual, expected, { rtol, atol }) {
  const describe = (value) =>
    value instanceof Tensor
      ? `${value.type} [${value.dims}]`
      : value && `a sequence of ${value.length}`;
  if (describe(actual) !== describe(expected))
    throw new Error(`is ${describe(actual)}, expected ${describe(expected)}`);
  if (!(expected instanceof Tensor)) {
    expected?.forEach((item, index) => compare(actual[index], item, { rtol, atol }));
    return;
  }
  const real = /^(b?float(16|32|64)|complex)/.test(expected.type);
  const relative = expected.type === 'bfloat16' ? Math.max(rtol, 2 ** -6) : rtol;
  const [got, wanted] = [actual, expected].map(numbersOf);
  const index = wanted.findIndex((value, i) =>
    real && Number.isFinite(value)
      ? !(Math.abs(got[i] - value) <= atol + relative * Math.abs(value))
      : !Object.is(got[i], value),
  );
  if (index >= 0)
    throw new Error(`values differ: element ${index} is ${got[index]}, expected ${wanted[index]}`);
}
