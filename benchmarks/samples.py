"""Makes realistic inputs for five published models: NAME.calib.npz to calibrate on, and NAME.test.npz to judge on.

The two never share a sentence or a file. The prose and the files come from this Python's standard library, so the
same installation gives the same arrays. The models and the samples that FOLDER has already are kept.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import re
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple, TypeVar

import numpy as np

import measuring  # noqa: F401 (it turns telemetry off)
from published import MODELS, Feed, fetch

Item = TypeVar("Item")

COUNTS = {"calib": 32, "test": 16}
# Piper reads phonemes. These are "The morning train was late again", and so on.
SPOKEN = """\
ðə mˈɔːɹnɪŋ tɹˈeɪn wʌz lˈeɪt ɐɡˈɛn.
plˈiːz klˈoʊz ðə wˈɪndoʊ bᵻfˌoːɹ juː lˈiːv.
hˌaʊ mˈɛni ˈæpəlz dˈɪd ʃiː bˈaɪ?
wiː wˈɔkt ɐlˈɔŋ ðə ɹˈɪvɚɹ ʌntˈɪl ɪt ɡɹˈuː dˈɑːɹk.
sˈɛvən tʃˈɪldɹən ɑːɹ plˈeɪɪŋ ɪnðə ɡˈɑːɹdən.
aɪ θˈɪŋk jʊɹ kˈɔfi ɪz ɡˌɛɾɪŋ kˈoʊld.
tˈɜːn lˈɛft æt ðə bɹˈɪdʒ, ðˈɛn ɡˌoʊ stɹˈeɪt.
hɪz vˈɔɪs wʌz tˈuː sˈɔft tə hˈɪɹ.""".splitlines()  # noqa: RUF001


class Source(NamedTuple):
    """What one set of samples is drawn from."""

    random: np.random.Generator
    half: int  # 0 or 1: which of the sentences and files are its own
    folder: Path

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.half :: 2]

    def endless(self, items: Sequence[Item]) -> Iterator[Item]:
        """Its share of the items, shuffled, over and over."""
        own = self.share(items)
        return itertools.cycle(own[index] for index in self.random.permutation(len(own)))


def prose(source: Source) -> Iterator[str]:
    """Sentences of Python's language reference."""
    paragraphs = (" ".join(paragraph.split()) for text in topics.values() for paragraph in text.split("\n\n"))
    sentences = {sentence for paragraph in paragraphs for sentence in re.split(r"(?<=\.) ", paragraph)}
    return source.endless(sorted(filter(re.compile(r"[A-Z][a-z]* [-A-Za-z ,]{50,200}\.").fullmatch, sentences)))


def hub_json(model: str, file: str) -> Any:
    from huggingface_hub import hf_hub_download

    return json.loads(Path(hf_hub_download(MODELS[model].origin, file)).read_bytes())


def tokenized_prose(source: Source) -> Iterator[Feed]:
    """Padded batches of a short and a long text."""
    vocabulary, sentences = hub_json("minilm", "tokenizer.json")["model"]["vocab"], prose(source)

    def tokens(word: str, prefix: str = "") -> list[int]:
        """WordPiece: the longest known start of the word, and then the rest."""
        length = max(length for length in range(1, len(word) + 1) if prefix + word[:length] in vocabulary)
        return [vocabulary[prefix + word[:length]], *(tokens(word[length:], "##") if word[length:] else ())]

    def row(count: int) -> list[int]:
        words = re.findall(r"\w+|\S", " ".join(itertools.islice(sentences, count)).lower())
        return [token for word in ("[CLS]", *words, "[SEP]") for token in tokens(word)]

    while True:
        ids = np.array(list(itertools.zip_longest(row(1), row(3), fillvalue=0)), np.int64).T.copy()
        yield {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}


def scans(source: Source, width: int, height: int, pitch: int) -> Iterator[Feed]:
    """Pictures with a line of text every `pitch` pixels: in any colors, unevenly lit, out of focus, and grainy."""
    from PIL import Image, ImageDraw, ImageFilter, ImageFont

    random, sentences = source.random, prose(source)
    while True:
        stencil = Image.new("L", (width, height))
        for top in range(0, height - pitch + 1, pitch):
            font = ImageFont.load_default(round(pitch * random.uniform(0.45, 0.75)))
            text, left = next(sentences), random.uniform(2, width / 10)
            while " " in text and left + font.getlength(text) > width:
                text = text.rpartition(" ")[0]
            ImageDraw.Draw(stencil).text((left, top + pitch / 2), text, 255, font, anchor="lm")
        cover = np.asarray(stencil.filter(ImageFilter.GaussianBlur(random.uniform(0.2, 1)))) / 255
        dark, light = random.uniform(0, 0.3, (3, 1, 1)), random.uniform(0.7, 1, (3, 1, 1))
        ink, paper = (dark, light) if random.random() < 0.8 else (light, dark)
        lighting = Image.fromarray(random.uniform(0.7, 1, (3, 4)).astype(np.float32)).resize((width, height))
        picture = (paper + cover * (ink - paper)) * np.asarray(lighting) + random.normal(0, 0.015, (3, height, width))
        yield {"x": (2 * picture.clip(0, 1) - 1).astype(np.float32)[None]}


def file_ends(source: Source) -> Iterator[Feed]:
    """Batches of four files of the standard library, in which the suffixes take turns."""
    suffixes = {}  # by the two ends, so that copies of a file count once
    for folder, subfolders, names in os.walk(sysconfig.get_path("stdlib")):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__", "site-packages", "dist-packages"})
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file() and len(content := path.read_bytes().strip()) >= 100:
                suffixes[content[:1024], content[-1024:]] = path.suffix
    groups = ([ends for ends in suffixes if suffixes[ends] == suffix] for suffix in sorted(set(suffixes.values())))
    kinds = itertools.cycle([source.endless(files) for files in groups if len(files) > 1])

    def row(start: bytes, end: bytes) -> list[int]:
        """Magika reads the first and the last 1,024 bytes, with the code 256 between those of a short file."""
        return [*start, *[256] * (2048 - len(start) - len(end)), *end]

    while True:
        yield {"bytes": np.array([row(*next(next(kinds))) for _ in range(4)], np.int32)}


def speech_frames(source: Source) -> Iterator[Feed]:
    """A frame from each of eight noisy recordings, with the state that the frames before it have left."""
    from onnxruntime import InferenceSession

    voice, detector = (InferenceSession(fetch(name, source.folder)) for name in ("piper", "silero-vad"))
    random, settings = source.random, hub_json("piper", f"{MODELS['piper'].file}.json")
    codes, voice_rate = settings["phoneme_id_map"], settings["audio"]["sample_rate"]
    parts = []
    for phonemes in source.share(SPOKEN):
        ids = np.array([[code for sign in "_".join(f"^{phonemes}$") for code in codes[sign]]], np.int64)
        without_noise = np.array([0, 1, 0], np.float32)
        (sound,) = voice.run(None, {"input": ids, "input_lengths": np.array([ids.size]), "scales": without_noise})
        parts += [sound.ravel(), np.zeros(voice_rate)]
    speech = np.concatenate(parts)
    spectrum = np.fft.rfft(speech)
    for rate in itertools.cycle((16000, 16000, 8000)):  # The model has a branch for each.
        recording = np.fft.irfft(spectrum, len(speech) * rate // voice_rate) * rate / voice_rate
        frame, overlap = rate * 32 // 1000, rate * 4 // 1000
        positions = random.integers(len(recording), size=(8, 1)) + np.arange(overlap + 16 * frame)
        streams = recording.take(positions, mode="wrap") * random.uniform(0.3, 1, (8, 1))
        streams += random.standard_normal(streams.shape) * np.geomspace(0.001, 0.03, 8)[:, None]
        state = np.zeros((2, 8, 128), np.float32)
        for start in range(0, 16 * frame, frame):
            window = streams[:, start : start + overlap + frame].astype(np.float32)
            feed = {"input": window, "state": state, "sr": np.array(rate)}
            _, state = detector.run(None, feed)
        yield feed


MAKERS: dict[str, Callable[[Source], Iterator[Feed]]] = {
    "magika": file_ends,
    "minilm": tokenized_prose,
    "ppocr-det": lambda source: scans(source, width=256, height=160, pitch=32),
    "ppocr-rec": lambda source: scans(source, width=320, height=48, pitch=48),
    "silero-vad": speech_frames,
}


def make_samples(name: str, folder: Path) -> list[Path]:
    """The files with the model's calibration samples and its test samples."""
    paths = [folder / f"{name}.{purpose}.npz" for purpose in COUNTS]
    folder.mkdir(parents=True, exist_ok=True)
    for half, (path, count) in enumerate(zip(paths, COUNTS.values(), strict=True)):
        if not path.exists():
            feeds = itertools.islice(MAKERS[name](Source(np.random.default_rng(half), half, folder)), count)
            arrays = {f"{number}/{key}": array for number, feed in enumerate(feeds) for key, array in feed.items()}
            np.savez(path, **arrays)
    return paths


def read_samples(path: Path) -> list[Feed]:
    feeds: dict[str, Feed] = {}
    with np.load(path) as arrays:
        for key in arrays:
            number, _, name = key.partition("/")
            feeds.setdefault(number, {})[name] = arrays[key]
    return list(feeds.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    folder = parser.parse_args().folder
    for name in MAKERS:
        print(*make_samples(name, folder))


if __name__ == "__main__":
    main()
