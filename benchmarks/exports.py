#!/usr/bin/env python3
"""Exports the models of the benchmarks that nobody publishes as ONNX files, each with its feeds in NAME.npz.

    python benchmarks/exports.py narrow FOLDER [NAME ...]
    python benchmarks/exports.py full-size FOLDER [NAME ...]

The narrow ones have public architectures and random weights. The full-size ones are SmolLM2 and Whisper, which are
fetched from Hugging Face and take 1 GB. This script does not need regraft, but an environment with:

    pip install torch==2.13.0 transformers==4.57.6 optimum-onnx==0.1.0 onnxscript==0.7.2 onnxruntime
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
import transformers
from optimum.exporters.onnx import main_export
from optimum.exporters.onnx.model_patcher import eager_mask_without_vmap

Feed = dict[str, Any]
VOCABULARY = 128
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def save_feeds(model: Path, feeds: Sequence[Feed]) -> None:
    arrays = {f"{number}/{name}": array for number, feed in enumerate(feeds) for name, array in feed.items()}
    np.savez(model.with_suffix(".npz"), **arrays)


class Narrow(NamedTuple):
    build: Callable[[], torch.nn.Module]
    feeds: Sequence[Feed]
    axes: Mapping[str, Sequence[str]]  # the names of each input's first axes, which stay dynamic
    dynamo: bool = False  # which of PyTorch's two exporters writes it


class Logits(torch.nn.Module):
    """Gives a model of `transformers` plain inputs and one output."""

    def __init__(self, model: torch.nn.Module, inputs: Sequence[str]) -> None:
        super().__init__()
        self.model, self.inputs = model, inputs

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.inputs, tensors, strict=True))).logits


class Recommender(torch.nn.Module):
    """Scores the mean of a bag of embeddings together with some dense features."""

    def __init__(self) -> None:
        super().__init__()
        layers = torch.nn.Linear(24, 32), torch.nn.BatchNorm1d(32), torch.nn.ReLU(), torch.nn.Linear(32, 1)
        self.bag, self.top = torch.nn.EmbeddingBag(200, 16), torch.nn.Sequential(*layers)

    def forward(self, ids: torch.Tensor, offsets: torch.Tensor, dense: torch.Tensor) -> Any:
        return self.top(torch.cat([self.bag(ids, offsets), dense], 1))


def bags(*offsets: int, count: int) -> Feed:
    return {"ids": RANDOM.integers(0, 200, count), "offsets": np.array(offsets), "dense": floats(len(offsets), 8)}


def text_model(kind: str, config: Any, *, has_decoder: bool = False, dynamo: bool = False) -> Narrow:
    feeds = []
    for batch, length in ((2, 12), (1, 7), (3, 10)):
        mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]  # all rows but the first are padded
        feed = {"input_ids": RANDOM.integers(3, VOCABULARY, (batch, length)), "attention_mask": mask.astype(np.int64)}
        if has_decoder:
            feed["decoder_input_ids"] = RANDOM.integers(3, VOCABULARY, (batch, length - 2))
        feeds.append(feed)
    axes = {name: ("batch", "target" if name.startswith("decoder") else "sequence") for name in feeds[0]}
    config.update({"vocab_size": VOCABULARY, "use_cache": False, "_attn_implementation": "eager"})
    return Narrow(lambda: Logits(getattr(transformers, kind)(config), list(axes)), feeds, axes, dynamo)


def image_model(kind: str, config: Any, side: int) -> Narrow:
    config.num_labels = 10
    feeds = [{"pixel_values": floats(batch, 3, side, side)} for batch in (2, 1)]
    return Narrow(
        lambda: Logits(getattr(transformers, kind)(config), list(feeds[0])), feeds, {"pixel_values": ["batch"]}
    )


NARROW = {
    "embedding-bag": Narrow(
        Recommender,
        [bags(0, 9, count=24), bags(0, count=7)],
        {"ids": ["count"], "offsets": ["batch"], "dense": ["batch"]},
    ),
    "gpt2": text_model("GPT2LMHeadModel", transformers.GPT2Config(n_embd=32, n_head=4, n_layer=12, n_positions=64)),
    "llama": text_model(
        "LlamaForCausalLM",
        transformers.LlamaConfig(
            hidden_size=32, intermediate_size=64, num_hidden_layers=30, num_attention_heads=4, num_key_value_heads=2
        ),
        dynamo=True,
    ),
    "resnet50": image_model(
        "ResNetForImageClassification", transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32, 64, 128]), 64
    ),
    "swin": image_model(
        "SwinForImageClassification",
        transformers.SwinConfig(image_size=112, embed_dim=12, depths=[2, 2, 6], num_heads=[1, 2, 4]),
        112,
    ),
    "t5": text_model(
        "T5ForConditionalGeneration", transformers.T5Config(d_model=32, d_kv=8, d_ff=64, num_heads=4), has_decoder=True
    ),
}


def export_narrow(name: str, folder: Path) -> None:
    """Without the exporter's own clean-up, which would do part of the work that is to be measured."""
    recipe, path = NARROW[name], folder / f"{name}.onnx"
    transformers.AttentionMaskInterface.register("eager", eager_mask_without_vmap)  # the usual one cannot be traced
    torch.manual_seed(0)
    module = recipe.build().eval()
    with torch.no_grad():  # as built, scales are all ones and biases all zeros, which no trained model has
        for key, tensor in module.state_dict().items():
            if tensor.is_floating_point() and tensor.ndim == 1:
                tensor += 0.2 * torch.rand_like(tensor) if key.endswith("var") else 0.05 * torch.randn_like(tensor)
    sample = tuple(map(torch.from_numpy, recipe.feeds[0].values()))
    axes = {key: dict(enumerate(names)) for key, names in recipe.axes.items()}
    if recipe.dynamo:
        own = {
            "opset_version": 18,
            "dynamic_shapes": (tuple(axes.values()),),
            "optimize": False,
            "external_data": False,
        }
    else:
        own = {"opset_version": 17, "dynamic_axes": axes, "do_constant_folding": False}
    torch.onnx.export(
        module, sample, path, input_names=list(axes), output_names=["output"], dynamo=recipe.dynamo, **own
    )
    save_feeds(path, recipe.feeds)


def cache_feed(model: Path, length: Callable[[str], int]) -> Feed:
    """The cache inputs of a decoder, for one sequence. Both models have 64 features in a head."""
    inputs = onnx.load(model).graph.input
    heads = {item.name: item.type.tensor_type.shape.dim[1].dim_value for item in inputs if "past_key" in item.name}
    return {name: floats(1, count, length(name), 64) for name, count in heads.items()}


def smollm2_step(model: Path, past: int, new: int) -> Feed:
    return {
        "input_ids": RANDOM.integers(3, 1000, (1, new)),
        "attention_mask": np.ones((1, past + new), np.int64),
        "position_ids": np.arange(past, past + new)[None],
        **cache_feed(model, lambda _: past),
    }


def whisper_step(model: Path, past: int, new: int) -> Feed:
    frames = 1500
    feed = {
        "input_ids": RANDOM.integers(3, 1000, (1, new)),
        "encoder_hidden_states": floats(1, frames, 384),
        **cache_feed(model, lambda name: frames if past and ".encoder." in name else past),
        "cache_position": np.arange(past, past + new),
        "use_cache_branch": np.array([past > 0]),
    }
    return {item.name: feed[item.name] for item in onnx.load(model).graph.input}


def export_smollm2(folder: Path) -> None:
    """Its feeds are a prompt of 64 tokens, and one token after 1,000."""
    path = folder / "smollm2.onnx"
    _by_optimum("HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past", {"model.onnx": path})
    save_feeds(path, [smollm2_step(path, 0, 64), smollm2_step(path, 1000, 1)])


def export_whisper(folder: Path) -> None:
    """The decoder has a branch for the first step and one for the later ones, and a feed for each."""
    encoder, decoder = folder / "whisper-encoder.onnx", folder / "whisper-decoder.onnx"
    files = {"encoder_model.onnx": encoder, "decoder_model_merged.onnx": decoder}
    _by_optimum("openai/whisper-tiny", "automatic-speech-recognition-with-past", files)
    save_feeds(encoder, [{"input_features": 0.5 * floats(1, 80, 3000)}])
    save_feeds(decoder, [whisper_step(decoder, 0, 4), whisper_step(decoder, 40, 1)])


def _by_optimum(repository: str, task: str, files: Mapping[str, Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        main_export(repository, scratch, task=task, dtype="fp32", do_validation=False)
        for name, target in files.items():
            shutil.move(Path(scratch, name), target)


FULL_SIZE = {"smollm2": export_smollm2, "whisper": export_whisper}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["narrow", "full-size"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these models")
    args = parser.parse_args()
    known = list(NARROW if args.kind == "narrow" else FULL_SIZE)
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"there is no {args.kind} model '{unknown[0]}'; choose from {', '.join(known)}")
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names or known:
        if args.kind == "narrow":
            export_narrow(name, args.folder)
        else:
            FULL_SIZE[name](args.folder)
        print(f"Exported {name}", flush=True)


if __name__ == "__main__":
    main()
