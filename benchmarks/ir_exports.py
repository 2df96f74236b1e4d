#!/usr/bin/env python3
"""Exports narrow models with random weights to OpenVINO IR, as optimum-intel does for their families.

    python benchmarks/ir_exports.py FOLDER [NAME ...]

It needs optimum-intel 2.4 with transformers 5.2, and no network. Each NAME.xml gets the steps of one stream in
NAME.npz, keyed "<step>/<input name>". A name that ends in -f16, -int8 or -int4 has compressed weights.
"""

# ruff: noqa: E402 (telemetry is turned off ahead of the imports)
from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path

for setting in ("NNCF_CI", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"):
    os.environ[setting] = "1"
sys.modules["openvino_telemetry"] = None

import nncf
import numpy as np
import openvino
import torch
import transformers
from optimum.exporters.openvino import export_from_model

WIDTH, VOCABULARY, PROMPT, LATER_STEPS, FRAMES, MELS, PIXELS = 128, 512, 32, 4, 3000, 80, 64

LAYERS = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 2 * WIDTH}
TEXT = {**LAYERS, "vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
GROUPED = {**TEXT, "num_key_value_heads": 2, "head_dim": WIDTH // 4}
EXPERTS = {**GROUPED, "num_experts_per_tok": 2}
QWEN_EXPERTS = {**EXPERTS, "num_experts": 8, "moe_intermediate_size": WIDTH, "shared_expert_intermediate_size": WIDTH}
TWO_STACKS = {
    **TEXT,
    "decoder_start_token_id": 1,
    **{f"{stack}_layers": 2 for stack in ("encoder", "decoder")},
    **{f"{stack}_attention_heads": 4 for stack in ("encoder", "decoder")},
    **{f"{stack}_ffn_dim": 2 * WIDTH for stack in ("encoder", "decoder")},
}

DECODER = ("AutoModelForCausalLM", "text-generation-with-past")
ENCODER = ("AutoModel", "feature-extraction")
TRANSLATOR = ("AutoModelForSeq2SeqLM", "text2text-generation-with-past")
TRANSCRIBER = ("AutoModelForSpeechSeq2Seq", "automatic-speech-recognition-with-past")
CLASSIFIER = ("AutoModelForImageClassification", "image-classification")

# For each family: its kind, its settings, and the compressed twins that it gets.
FAMILIES = {
    "llama": (DECODER, GROUPED, ["int4"]),
    "qwen3": (DECODER, GROUPED, ["int8"]),
    "gpt2": (DECODER, TEXT, ["f16"]),
    "bloom": (DECODER, TEXT, []),
    "mpt": (DECODER, TEXT, []),
    "mixtral": (DECODER, {**EXPERTS, "num_local_experts": 8}, []),
    "qwen3_moe": (DECODER, QWEN_EXPERTS, ["int4"]),
    "gpt_oss": (DECODER, {**EXPERTS, "num_local_experts": 8, "sliding_window": 16}, ["int4"]),
    "phi3": (DECODER, GROUPED, []),
    "gemma2": (DECODER, {**GROUPED, "sliding_window": 16}, []),
    "gptj": (DECODER, {**TEXT, "rotary_dim": 16}, []),
    "gpt_neox": (DECODER, TEXT, []),
    "falcon": (DECODER, TEXT, []),
    "mamba": (DECODER, TEXT, []),
    "lfm2": (DECODER, {**GROUPED, "layer_types": ["conv", "full_attention"]}, []),
    "whisper": (TRANSCRIBER, {**TWO_STACKS, "max_source_positions": FRAMES // 2, "num_mel_bins": MELS}, []),
    "t5": (TRANSLATOR, {**TEXT, "d_kv": 32, "d_ff": 2 * WIDTH, "num_decoder_layers": 2}, []),
    "bert": (ENCODER, TEXT, ["int8"]),
    "vit": (CLASSIFIER, {**LAYERS, "image_size": PIXELS, "patch_size": 8}, []),
    "swin": (CLASSIFIER, {"image_size": PIXELS, "embed_dim": 32, "depths": [2, 2], "num_heads": [2, 4]}, []),
    "convnext": (CLASSIFIER, {"image_size": PIXELS, "hidden_sizes": [16, 32, 64, 128], "depths": [1, 1, 2, 1]}, []),
    "mobilenet_v2": (CLASSIFIER, {"image_size": PIXELS, "depth_multiplier": 0.35}, []),
}


def exported(family: str, folder: Path) -> dict[str, openvino.Model]:
    """The family's model, or its encoder and its decoder, by name."""
    (auto_class, task), settings, _ = FAMILIES[family]
    torch.manual_seed(0)
    model = getattr(transformers, auto_class).from_config(transformers.AutoConfig.for_model(family, **settings))
    with torch.no_grad():
        for parameter in model.parameters():  # as in a trained model, no two are equal, and none is all 0 or 1
            parameter += 0.02 * torch.randn_like(parameter)
    export_from_model(model.eval(), folder, task)
    parts = {path.stem.removeprefix("openvino").removesuffix("_model"): path for path in folder.glob("*.xml")}
    return {f"{family}{part}".replace("_", "-"): openvino.Core().read_model(path) for part, path in parts.items()}


def compressed(model: openvino.Model, form: str) -> openvino.Model:
    if form == "int4":
        return nncf.compress_weights(model.clone(), mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=32)
    return nncf.compress_weights(model.clone()) if form == "int8" else model.clone()


def stream(model: openvino.Model) -> dict[str, np.ndarray]:
    """A prompt and then single tokens, or one feed for a model without state."""
    random, arrays, seen = np.random.default_rng(0), {}, 0
    has_cache = not any("ssm" in sink.get_variable_id() for sink in model.get_sinks())  # Mamba's mask does not grow
    floats = {
        "encoder_hidden_states": random.standard_normal((1, FRAMES // 2, WIDTH)),
        "input_features": random.standard_normal((1, MELS, FRAMES)),
        "pixel_values": random.standard_normal((1, 3, PIXELS, PIXELS)),
    }
    for step, count in enumerate([PROMPT] + [1] * LATER_STEPS if model.get_sinks() else [PROMPT]):
        positions, seen = np.arange(seen, seen + count), seen + count
        feed = {
            "input_ids": random.integers(3, VOCABULARY, (1, count)),
            "attention_mask": np.ones((1, seen if has_cache else count)),
            "encoder_attention_mask": np.ones((1, FRAMES // 2)),
            "token_type_ids": np.zeros((1, count)),
            "position_ids": positions[None],
            "cache_position": positions,
            "beam_idx": np.zeros(1),
            **floats,
        }
        for port in model.inputs:
            name = min(port.names & feed.keys())
            arrays[f"{step}/{name}"] = feed[name].astype(port.element_type.to_dtype())
    return arrays


def save(model: openvino.Model, path: Path) -> None:
    openvino.save_model(model, path, compress_to_fp16=path.stem.endswith("-f16"))
    np.savez(path.with_suffix(".npz"), **stream(model))
    print(f"Wrote {path}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"only these of {', '.join(FAMILIES)}")
    args = parser.parse_args()
    if unknown := set(args.names) - FAMILIES.keys():
        parser.error(f"there is no family '{min(unknown)}'")
    args.folder.mkdir(parents=True, exist_ok=True)
    for family in args.names or FAMILIES:
        with tempfile.TemporaryDirectory() as scratch:
            for name, model in exported(family, Path(scratch)).items():
                save(model, args.folder / f"{name}.xml")
                for form in FAMILIES[family][2]:
                    save(compressed(model, form), args.folder / f"{name}-{form}.xml")


if __name__ == "__main__":
    main()
