// Takes a photo that is dropped, pasted or chosen, and shows what classifier.mjs sees in it.

const element = (/** @type {string} */ id) =>
  /** @type {HTMLElement} */ (document.getElementById(id));
const photo = /** @type {HTMLImageElement} */ (element('photo'));
const chooser = /** @type {HTMLInputElement} */ (element('chooser'));
const classifier = new Worker('classifier.mjs', { type: 'module' });

/** @param {string} text */
function report(text, failed = false) {
  element('status').textContent = text;
  element('status').classList.toggle('failed', failed);
}

/** @param {{label: string, score: number}} answer */
function row({ label, score }) {
  const make = (/** @type {string} */ tag, /** @type {object} */ properties) =>
    Object.assign(document.createElement(tag), properties);
  const item = make('li', {});
  item.append(
    make('span', { textContent: label }),
    make('span', { textContent: `${(100 * score).toFixed(1)}%` }),
    make('progress', { value: score }),
  );
  return item;
}

classifier.onerror = () => report('minfer could not be loaded.', true);
classifier.onmessage = (/** @type {MessageEvent} */ { data }) => {
  const { file, classes = [], milliseconds, error } = data;
  URL.revokeObjectURL(photo.src);
  photo.src = URL.createObjectURL(file);
  photo.hidden = Boolean(error);
  element('classes').replaceChildren(...classes.map(row));
  report(error ?? `${file.name} took ${milliseconds.toFixed(0)} ms.`, Boolean(error));
};

/** @param {FileList | File[] | null | undefined} files */
function classify(files) {
  if (files?.length) classifier.postMessage(files[0]);
}

chooser.onchange = () => classify(chooser.files);
document.onpaste = (event) => classify(event.clipboardData?.files);
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add('dragging');
};
document.ondragleave = () => document.body.classList.remove('dragging');
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove('dragging');
  classify(event.dataTransfer?.files);
};

classify([new File([await (await fetch('cat.jpg')).blob()], 'cat.jpg')]);
