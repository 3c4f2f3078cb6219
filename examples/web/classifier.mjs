// Classifies photos in a worker, so that the page stays responsive. It is sent a File, and answers
// with the best classes or an error. The model's metadata has the labels and the preprocessing.
import { env, InferenceSession, Tensor } from './minfer.mjs';

const SHOWN = 5;

env.wasm.simd = 'relaxed';
const opening = InferenceSession.create('classifier.onnx');

/**
 * The middle of the photo, resized and normalised, in NCHW order.
 * @param {ImageBitmap} photo
 * @param {InferenceSession} session
 */
function preprocess(photo, { inputMetadata: [input], metadata }) {
  const [height, width] = input.isTensor ? input.shape.slice(2).map(Number) : [];
  const [mean, std, [scale], [fraction]] = ['mean', 'std', 'scale', 'crop_fraction'].map((key) =>
    metadata[`minfer.${key}`].split(',').map(Number),
  );
  const zoom = Math.max(width / photo.width, height / photo.height) / fraction;
  // @ts-ignore: TypeScript before 4.9 does not know this class.
  const canvas = new OffscreenCanvas(width, height).getContext('2d');
  if (!canvas) throw new Error('this browser has no canvas');
  canvas.fillStyle = 'white'; // under any transparent parts
  canvas.fillRect(0, 0, width, height);
  canvas.imageSmoothingQuality = 'high';
  canvas.setTransform(zoom, 0, 0, zoom, width / 2, height / 2);
  canvas.drawImage(photo, -photo.width / 2, -photo.height / 2);

  const rgba = canvas.getImageData(0, 0, width, height).data;
  const pixels = width * height;
  const planes = new Float32Array(3 * pixels);
  for (let channel = 0; channel < 3; channel++)
    for (let i = 0; i < pixels; i++)
      planes[channel * pixels + i] = (rgba[4 * i + channel] * scale - mean[channel]) / std[channel];
  return new Tensor('float32', planes, [1, 3, height, width]);
}

/** @param {number[]} logits */
function softmax(logits) {
  const largest = Math.max(...logits);
  const weights = logits.map((logit) => Math.exp(logit - largest));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

/** @param {File} file */
async function classify(file) {
  const session = await opening;
  const photo = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read`);
  });
  const feeds = { [session.inputNames[0]]: preprocess(photo, session) };
  photo.close();

  const start = performance.now();
  const results = await session.run(feeds);
  const milliseconds = performance.now() - start;

  const labels = session.metadata['minfer.labels'].split('\n');
  const classes = softmax([...results[session.outputNames[0]].data].map(Number))
    .map((score, index) => ({ label: labels[index], score }))
    .sort((a, b) => b.score - a.score);
  return { classes: classes.slice(0, SHOWN), milliseconds };
}

onmessage = async ({ data: file }) =>
  postMessage({ file, ...(await classify(file).catch((error) => ({ error: error.message }))) });
