// The types of minfer.mjs. The names are those of onnxruntime-web, unless a comment says otherwise.

/** Bytes, a URL, or in Node also a path. */
export type Source = Uint8Array | ArrayBufferLike | Blob | URL | string;

export declare const env: {
  /** Read whenever a session is created. */
  wasm: {
    /** 'relaxed' takes minfer-relaxed.wasm, which has FMA, if the engine can run it. */
    simd?: boolean | 'fixed' | 'relaxed';
    /** The folder of the .wasm files, with its last slash, or one file. By default, this script's. */
    wasmPaths?: string | { wasm?: string | URL };
    /** The module itself, in place of a file. */
    wasmBinary?: Uint8Array | ArrayBufferLike;
    /** Ignored: a session runs on the thread that calls it. */
    numThreads?: number;
    proxy?: boolean;
  };
  /** Ignored: minfer prints nothing. */
  logLevel?: string;
};

export declare namespace Tensor {
  /** Types that JavaScript lacks are held as their bits, and packed as in ONNX. */
  interface DataTypeMap {
    float32: Float32Array;
    float64: Float64Array;
    /** A Float16Array, where the engine has that class. */
    float16: Uint16Array;
    int8: Int8Array;
    int16: Int16Array;
    int32: Int32Array;
    int64: BigInt64Array;
    uint8: Uint8Array;
    uint16: Uint16Array;
    uint32: Uint32Array;
    uint64: BigUint64Array;
    bool: Uint8Array;
    string: string[];
    int4: Uint8Array;
    uint4: Uint8Array;
    // The rest are minfer's own.
    bfloat16: Uint16Array;
    complex64: Float32Array;
    complex128: Float64Array;
    float8e4m3fn: Uint8Array;
    float8e4m3fnuz: Uint8Array;
    float8e5m2: Uint8Array;
    float8e5m2fnuz: Uint8Array;
    float8e8m0: Uint8Array;
    float6e2m3: Uint8Array;
    float6e3m2: Uint8Array;
    float4e2m1: Uint8Array;
    int2: Uint8Array;
    uint2: Uint8Array;
  }
  type Type = keyof DataTypeMap;
  type DataType = DataTypeMap[Type];
}

export declare class Tensor<T extends Tensor.Type = Tensor.Type> {
  /** A typed array is shared, not copied. Without `dims`, the tensor has one axis. */
  constructor(
    type: T,
    data: Tensor.DataTypeMap[T] | Uint8ClampedArray | readonly (number | bigint | boolean)[],
    dims?: readonly number[],
  );
  /** The type follows from the data. */
  constructor(
    data: Tensor.DataType | Uint8ClampedArray | readonly boolean[],
    dims?: readonly number[],
  );

  readonly type: T;
  readonly data: Tensor.DataTypeMap[T];
  readonly dims: readonly number[];
  /** The number of elements. */
  readonly size: number;
  readonly location: 'cpu';
  getData(): Promise<Tensor.DataTypeMap[T]>;
  reshape(dims: readonly number[]): Tensor<T>;
  dispose(): void;
}

export type TypedTensor<T extends Tensor.Type> = Tensor<T>;

/** Beside tensors, minfer has sequences, maps, ZipMap's list of maps, and null for an absent optional. */
export type OnnxValue = Tensor | readonly Tensor[] | OnnxMap | OnnxMap[] | null;
export type OnnxMap = Map<string | bigint | number, number | bigint | string>;

export declare namespace InferenceSession {
  interface SessionOptions {
    /** If there are any, one must be 'wasm' or 'cpu'. */
    executionProviders?: readonly (string | { name: string })[];
    /** Any level but 'disabled' runs all of minfer's passes. */
    graphOptimizationLevel?: 'disabled' | 'basic' | 'extended' | 'layout' | 'all';
    /** The files that the model's weights lie in. `path` is their location as the model has it. */
    externalData?: readonly (string | { path: string; data: Source })[];
    /** minfer's own: the keys and values of minfer_options_set, in minfer.h. */
    minfer?: {
      precision?: 'f32' | 'exact' | 'bf16' | 'f16';
      memory?: number | string;
      optimize?: string;
      isa?: 'auto' | 'simd128' | 'generic';
      keep?: string | readonly string[];
      override?: string | readonly string[];
    };
    /** Any other option of onnxruntime-web is ignored. */
    [option: string]: unknown;
  }

  /** All are ignored. */
  type RunOptions = Record<string, unknown>;
  type FeedsType = Readonly<Record<string, OnnxValue | undefined>>;
  /** The outputs to give: their names, or for each a tensor to fill or null. */
  type FetchesType = readonly string[] | Readonly<Record<string, Tensor | null>>;
  type ReturnType<Value = Tensor> = Record<string, Value>;

  /** A dynamic dimension is its name, or -1 if it has none. */
  type ValueMetadata =
    | { name: string; isTensor: false }
    | { name: string; isTensor: true; type: Tensor.Type; shape: readonly (number | string)[] };
}

export declare class InferenceSession {
  private constructor();
  static create(
    model: Source,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;

  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  /** minfer's own: the file's metadata_props. */
  readonly metadata: Readonly<Record<string, string>>;

  /** The results are copies, which later runs leave alone. Give `Value` if they are not all tensors. */
  run<Value extends OnnxValue = Tensor>(
    feeds: InferenceSession.FeedsType,
    fetches?: InferenceSession.FetchesType | InferenceSession.RunOptions,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType<Value>>;

  /** Lets go of the session's memory. So does losing the last reference to the session. */
  release(): Promise<void>;
}

declare const minfer: {
  env: typeof env;
  InferenceSession: typeof InferenceSession;
  Tensor: typeof Tensor;
};
export default minfer;
