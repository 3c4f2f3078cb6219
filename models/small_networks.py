"""A YOLO-style detector and a U-Net, for families that torchvision and timm do not have."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv_block(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitStage(nn.Module):
    """Splits the channels, refines one half, and merges every intermediate result."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = conv_block(inputs, outputs)
        self.refine = nn.Sequential(conv_block(half, half, 3), conv_block(half, half, 3))
        self.merge = conv_block(3 * half, outputs)

    def forward(self, features: Tensor) -> Tensor:
        kept, refined = self.enter(features).chunk(2, dim=1)
        merged: Tensor = self.merge(torch.cat([kept, refined, refined + self.refine(refined)], 1))
        return merged


class PoolingPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv_block(channels, channels // 2)
        self.merge = conv_block(2 * channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        levels = [self.enter(features)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, stride=1, padding=2))
        merged: Tensor = self.merge(torch.cat(levels, 1))
        return merged


class DetectionHead(nn.Module):
    """Predicts a box and class scores for each cell, and decodes the box inside the graph."""

    BINS = 16
    CLASSES = 80

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.boxes = nn.Sequential(conv_block(channels, 64, 3), nn.Conv2d(64, 4 * self.BINS, 1))
        self.classes = nn.Sequential(conv_block(channels, 80, 3), nn.Conv2d(80, self.CLASSES, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        batch, _, height, width = features.shape
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centres = torch.stack([columns, rows]).flatten(1).float() + 0.5
        weights = self.boxes(features).reshape(batch, 4, self.BINS, -1).softmax(2)
        distances = (weights * torch.arange(self.BINS).float()[:, None]).sum(2)
        corners = torch.cat([centres - distances[:, :2], centres + distances[:, 2:]], 1)
        return corners * self.stride, self.classes(features).flatten(2).sigmoid()


class Yolo(nn.Module):
    """An anchor-free detector in the manner of YOLOv8. Sizes are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.down8 = nn.Sequential(conv_block(3, 16, 3, 2), self.down(16), self.down(32))
        self.down16 = self.down(64)
        self.down32 = nn.Sequential(self.down(128), PoolingPyramid(256))
        self.up16 = SplitStage(256 + 128, 128)
        self.up8 = SplitStage(128 + 64, 64)
        self.heads = nn.ModuleList(DetectionHead(8 * stride, stride) for stride in (8, 16, 32))

    @staticmethod
    def down(channels: int) -> nn.Sequential:
        wider = 2 * channels
        return nn.Sequential(conv_block(channels, wider, 3, 2), SplitStage(wider, wider))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.down8(image)
        middle = self.down16(fine)
        coarse = self.down32(middle)
        middle = self.up16(torch.cat([functional.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.up8(torch.cat([functional.interpolate(middle, scale_factor=2), fine], 1))
        levels = zip(self.heads, (fine, middle, coarse), strict=True)
        boxes, scores = zip(*(head(features) for head, features in levels), strict=True)
        return torch.cat(boxes, 2), torch.cat(scores, 2)


def double_conv(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1, padding_mode="reflect"),
        nn.GroupNorm(4, outputs),
        nn.LeakyReLU(0.1),
    )


class UNet(nn.Module):
    """Upsamples in both usual ways: transposed convolution and bilinear. Sizes are any."""

    def __init__(self) -> None:
        super().__init__()
        self.down1 = double_conv(3, 16)
        self.down2 = double_conv(16, 32)
        self.bottom = double_conv(32, 64)
        self.up2 = double_conv(64 + 32, 32)
        self.enlarge = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up1 = double_conv(16 + 16, 16)
        self.classify = nn.Conv2d(16, 5, 1)

    def forward(self, image: Tensor) -> Tensor:
        full = self.down1(image)
        half = self.down2(functional.max_pool2d(full, 2))
        quarter = self.bottom(functional.max_pool2d(half, 2))
        enlarged = functional.interpolate(quarter, size=half.shape[2:], mode="bilinear")
        enlarged = self.enlarge(self.up2(torch.cat([enlarged, half], 1)))
        missing = [0, full.shape[3] - enlarged.shape[3], 0, full.shape[2] - enlarged.shape[2]]
        features = self.up1(torch.cat([functional.pad(enlarged, missing), full], 1))
        logits: Tensor = self.classify(features)
        return logits
