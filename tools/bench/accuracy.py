"""How far each runtime's result for a quantised model lies from the float model's.

    accuracy.py resnet50.onnx resnet50_qdq.onnx --photos PHOTOS
    accuracy.py minilm.onnx minilm_dynamic.onnx --text FILE --tokenizer tokenizer.json
    accuracy.py resnet50.onnx resnet50.onnx --photos PHOTOS --precision bf16

The distance is the root mean square of the difference in the first output, over that of the float
result, which ONNX Runtime computes. Photos are prepared as for ImageNet; text is cut into runs of
32 tokens.
"""

from pathlib import Path

import numpy as np
import onnx
from PIL import Image
from tokenizers import Tokenizer

from arguments import existing, new_parser
from engine import Array, Feeds, Setup, load_engine

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
SIDE, TOKENS, RUNS = 224, 32, 12


def photo_feeds(folder: Path, name: str) -> list[Feeds]:
    paths = sorted(path for path in folder.iterdir() if path.suffix in (".jpg", ".png"))
    photos = (np.asarray(Image.open(path).convert("RGB").resize((SIDE, SIDE))) for path in paths)
    planes = (((photo / 255 - MEAN) / DEVIATION).transpose(2, 0, 1) for photo in photos)
    return [{name: np.ascontiguousarray(image[None], np.float32)} for image in planes]


def text_feeds(text: Path, tokenizer_file: Path, names: list[str]) -> list[Feeds]:
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.no_padding()
    words = text.read_text().split()
    feeds = []
    for start in range(0, len(words) - TOKENS, TOKENS)[:RUNS]:
        ids = np.array([tokenizer.encode(" ".join(words[start : start + TOKENS])).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feeds.append({name: known.get(name, np.zeros_like(ids)) for name in names})
    return feeds


def first_outputs(setup: Setup, cases: list[Feeds]) -> Array:
    engine = load_engine(setup)
    engine.open(cases[0])
    results = []
    for feeds in cases:
        engine.bind(feeds)
        engine.run()
        results.append(engine.outputs()[0])
    return np.stack(results).astype(np.float64)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("float_model", type=existing)
    parser.add_argument("models", type=existing, nargs="+", help="its quantised forms")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--photos", type=existing, help="a folder")
    source.add_argument("--text", type=existing, help="a file")
    parser.add_argument("--tokenizer", type=existing, help="the model's tokenizer.json")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32", help="default: f32")
    args = parser.parse_args()
    if args.text and not args.tokenizer:
        parser.error("--text needs --tokenizer")

    names = [value.name for value in onnx.load(args.float_model).graph.input]
    if args.photos:
        cases = photo_feeds(args.photos, names[0])
    else:
        cases = text_feeds(args.text, args.tokenizer, names)
    expected = first_outputs(Setup("onnxruntime", args.float_model), cases)
    for model in args.models:
        for kind in ("minfer", "onnxruntime", "openvino"):
            setup = Setup(kind, model, library=args.library, precision=args.precision)
            actual = first_outputs(setup, cases)
            distance = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
            print(f"{model.stem:24} {kind:12} {distance:.4f}")


if __name__ == "__main__":
    main()
