"""Exports networks of many kinds for tools/bench/race.py: a wider set, and six further kinds."""

import argparse
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

import other_networks
import small_networks
from exporting import export_static, fetch_minilm, make_lifelike, recipe, sentence_case, write_cases


class Picking(nn.Module):
    """A network with one part of its result."""

    def __init__(self, network: nn.Module, pick: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.network, self.pick = network, pick

    def forward(self, features: Tensor) -> Tensor:
        return self.pick(self.network(features))


def deeplab() -> nn.Module:
    network = torchvision.models.get_model("deeplabv3_mobilenet_v3_large", weights_backbone=None)
    return Picking(network, lambda result: result["out"])


def ssdlite() -> nn.Module:
    """With its NonMaxSuppression. Its scores are the output, since near ties reorder the boxes."""
    network: Any = torchvision.models.get_model(
        "ssdlite320_mobilenet_v3_large", weights_backbone=None
    )
    parts = nn.Sequential(Picking(network.backbone, lambda maps: [*maps.values()]), network.head)
    make_lifelike(parts, (3, 320, 320))
    return Picking(network.eval(), lambda result: result[0]["scores"]).eval()


def whisper_encoder() -> nn.Module:
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return Picking(encoder, lambda result: result.last_hidden_state)


def wav2vec2() -> nn.Module:
    config = transformers.Wav2Vec2Config(num_hidden_layers=2)
    return Picking(transformers.Wav2Vec2ForCTC(config), lambda result: result.logits)


# How to build each, and the shape of one input.
Networks = dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]]
WIDER: Networks = {
    "deeplabv3": (deeplab, (3, 520, 520)),
    "unet": (small_networks.UNet, (3, 256, 256)),
    "ssdlite": (ssdlite, (3, 320, 320)),
    "yolo": (
        lambda: Picking(small_networks.Yolo(), lambda both: torch.cat(both, 1)),
        (3, 416, 416),
    ),
    "latent_decoder": (other_networks.latent_decoder, (4, 24, 24)),
    "gan_generator": (other_networks.gan_generator, (100, 1, 1)),
    "x3d": (other_networks.video_network, (3, 8, 160, 160)),
    "r3d_18": (lambda: torchvision.models.get_model("r3d_18"), (3, 8, 56, 56)),
    "whisper_encoder": (whisper_encoder, (80, 3000)),
}
FURTHER: Networks = {
    "super_resolution": (other_networks.super_resolution, (3, 180, 240)),
    "style_transfer": (other_networks.style_transfer, (3, 224, 224)),
    "pointnet": (other_networks.PointNet, (3, 2048)),
    "denoiser": (other_networks.Denoiser, (257, 300)),
    "wav2vec2": (wav2vec2, (32000,)),
    "mobilevit": (lambda: timm.create_model("mobilevit_xs"), (3, 256, 256)),
}
READY = (ssdlite, whisper_encoder)


def export(networks: Networks, folder: Path) -> None:
    for name, (build, shape) in networks.items():
        torch.manual_seed(0)
        network = build() if build in READY else make_lifelike(build(), shape)
        export_static(network, (1, *shape), folder / f"{name}.onnx")
        print(folder / f"{name}.onnx", flush=True)


def copy_published(folder: Path, data: Path | None) -> None:
    shutil.copyfile(fetch_minilm(), folder / "short_sentence.onnx")
    write_cases(folder / "short_sentence.onnx", [sentence_case(1, 12)])

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), folder / "piper.onnx")
    # The scales are those of the noise, the length and the durations' noise.
    scales = {"shape": [3], "values": [0, 1, 0]}
    case = {"input": recipe((1, 40), 14, 60), "input_lengths": recipe((1,), 40, 40)}
    write_cases(folder / "piper.onnx", [case | {"scales": scales}])

    if data:
        name = "en_number_mobile_v2.0_rec_infer.onnx"
        shutil.copyfile(data / "real-models" / name, folder / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--further", action="store_true", help="the six in place of the wider set")
    parser.add_argument("--data", type=Path, help="the test data folder, which has real-models/")
    args = parser.parse_args()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    export(FURTHER if args.further else WIDER, args.out_dir)
    if not args.further:
        copy_published(args.out_dir, args.data)


if __name__ == "__main__":
    main()
