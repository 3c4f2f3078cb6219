// Writes small ONNX models for the tests of minfer.mjs.

function varint(number) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(number));
  for (; rest >= 128n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}

// A protobuf message from its fields' numbers. A list is a repeated field.
function message(fields) {
  const encode = (number, value) => {
    if (typeof value === 'number') return [varint(number * 8), varint(value)];
    const bytes =
      typeof value === 'string' || Buffer.isBuffer(value) ? Buffer.from(value) : message(value);
    return [varint(number * 8 + 2), varint(bytes.length), bytes];
  };
  const entries = Object.entries(fields);
  return Buffer.concat(
    entries.flatMap(([number, values]) =>
      [values].flat().flatMap((value) => encode(number, value)),
    ),
  );
}

export const [FLOAT32, INT64, STRING] = [1, 7, 8];

export function value(name, type, shape) {
  const dims = shape.map((dim) => (typeof dim === 'string' ? { 2: dim } : { 1: dim }));
  return { 1: name, 2: { 1: { 1: type, 2: { 1: dims } } } };
}

export const map = (name, keys) => ({ 1: name, 2: { 5: { 1: keys, 2: { 1: { 1: FLOAT32 } } } } });

// Attributes are lists of strings. An operator's name may start with its domain.
export function node(operator, inputs, outputs, attributes = {}) {
  const [, domain, name] = operator.match(/^(?:(.*)\.)?(\w+)$/);
  const listed = Object.entries(attributes).map(([key, strings]) => ({
    1: key,
    9: strings,
    20: 8,
  }));
  return { 1: inputs, 2: outputs, 4: name, 5: listed, 7: domain ?? '' };
}

export function externalWeight(name, dims, location) {
  return { 1: dims, 2: FLOAT32, 8: name, 13: { 1: 'location', 2: location }, 14: 1 };
}

export function model({ inputs, nodes, outputs, weights = [] }) {
  const graph = { 1: nodes, 5: weights, 11: inputs, 12: outputs.map((name) => ({ 1: name })) };
  return message({ 1: 10, 7: graph, 8: [{ 2: 21 }, { 1: 'ai.onnx.ml', 2: 3 }] });
}
