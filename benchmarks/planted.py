#!/usr/bin/env python3
"""How many wrong rewrites verification catches and names, when they are planted one at a time at random places.

    python benchmarks/planted.py PATH ... [--count 200] [--seed 0] [--slow PATH ...] [--given NAME ...]

A path is a model or a folder of models. A rule that is wrong at one node runs before or after the default pipeline,
and regraft verifies the run on feeds that it generates. A draw that the engine declines, or in which the plain runtime
finds nothing wrong, is drawn again. That judge takes its feeds from NAME.npz beside the model, and they should take
every branch that can be taken. The exit status is 1 if fewer than 98% are caught and named.
"""

from __future__ import annotations

import argparse
import collections
import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import regraft
from judging import Feed, judge
from measuring import print_table
from mistakes import RULE, Plant, address, draw
from regraft import Model
from regraft.execute import load_feeds, verify

WANTED = 0.98
OUTCOMES = NAMED, MISNAMED, UNCHECKED, SILENT = "caught and named", "caught, not named", "listed as unchecked", "passed"
REDRAWN = "declined", "equivalent", "unreached"
BY_OUTPUTS = "caught by outputs alone"
_MOST_DRAWS = 200  # for one plant


def wrong_plants(
    original: Model, feeds: Sequence[Feed], dice: random.Random, tally: collections.Counter[str]
) -> Iterator[tuple[Plant, list[Any]]]:
    """Wrong plants with the pipelines that hold them, without end. The other draws are counted in `tally`."""
    optimized = original.copy()
    regraft.optimize(optimized, verify=False)
    while True:
        host = dice.choice((original, optimized))
        for plant in filter(None, (draw(host, dice) for _ in range(_MOST_DRAWS))):
            after = planted_in(host, plant)
            verdict = judge(host, after, address(plant.node), feeds) if after else "declined"
            if verdict == "wrong":
                yield plant, [plant.rule(), "default"] if host is original else ["default", plant.rule()]
                break
            tally[verdict] += 1
            print(f"  {verdict}: {plant}", file=sys.stderr)
        else:
            sys.exit(f"{original.path}: none of {_MOST_DRAWS} draws is a wrong rewrite")


def planted_in(host: Model, plant: Plant) -> Model | None:
    """None if the engine's own guards keep the rule from firing."""
    model = host.copy()
    try:
        count = len(regraft.optimize(model, [plant.rule()], verify=False).rewrites)
    except regraft.RegraftError:
        return None
    assert count <= 1, f"the rule for {plant} fired {count} times"
    return model if count else None


def outcome(original: Model, passes: Sequence[Any], inputs: Path | None) -> str:
    try:
        report = regraft.optimize(original.copy(), passes, inputs=inputs)
    except regraft.VerificationError as error:
        return NAMED if f"rule '{RULE}'" in str(error) else MISNAMED
    [rewrite] = [item for item in report.to_dict()["rewrites"] if item["rule"] == RULE]
    return SILENT if rewrite["checked"] else UNCHECKED


def outputs_differ(original: Model, passes: Sequence[Any], inputs: Path | None) -> bool:
    result = original.copy()
    regraft.optimize(result, passes, verify=False)
    return verify(original, result, inputs=inputs).status == "differs"


def measure(path: Path, count: int, args: argparse.Namespace) -> collections.Counter[str]:
    """Each model has dice of its own, so that its places do not depend on the other models."""
    original, tally, feeds = regraft.load(path), collections.Counter[str](), path.with_suffix(".npz")
    inputs = feeds if path.stem in args.given else None
    plants = wrong_plants(original, load_feeds(feeds, original), random.Random(f"{args.seed} {path.name}"), tally)
    for _, (plant, passes) in zip(range(count), plants, strict=False):
        result = outcome(original, passes, inputs)
        tally.update(["planted", plant.mistake.kind, result])
        tally["in a body"] += plant.node.graph.owner is not None
        if args.outputs_alone:
            tally[BY_OUTPUTS] += outputs_differ(original, passes, inputs)
        when = "after" if passes[0] == "default" else "before"
        print(f"{path.name}, {when} the pipeline: {result}: {plant}", file=sys.stderr, flush=True)
    return tally


def models_in(paths: Sequence[Path]) -> list[Path]:
    files = (file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path]))
    return [file for file in files if file.suffix in (".onnx", ".xml")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="*", help="models that share the places evenly")
    parser.add_argument("--count", type=int, default=200, help="the number of places in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--slow", type=Path, nargs="+", default=[], help="models that get only a few of the places")
    parser.add_argument("--few", type=int, default=4, help="how many places each of those gets")
    parser.add_argument("--given", nargs="+", default=[], metavar="NAME", help="verify these on their NAME.npz")
    parser.add_argument("--outputs-alone", action="store_true", help="also see what comparing the outputs catches")
    args = parser.parse_args()
    quick, counts = models_in(args.paths), dict.fromkeys(models_in(args.slow), args.few)
    rest = args.count - sum(counts.values())
    counts = {path: len(range(index, rest, len(quick))) for index, path in enumerate(quick)} | counts
    if missing := [file for path in counts for file in (path, path.with_suffix(".npz")) if not file.is_file()]:
        parser.error(f"there is no {missing[0]}")
    if rest < 0 or sum(counts.values()) < 1:
        parser.error("--count is too small" if counts else "there are no models")

    tallies = {path.name: measure(path, count, args) for path, count in counts.items()}
    total = tallies["All"] = sum(tallies.values(), collections.Counter[str]())
    columns = ["planted", *OUTCOMES, *([BY_OUTPUTS] if args.outputs_alone else []), *REDRAWN]
    print_table(["Model", *columns], ([name, *(tally[key] for key in columns)] for name, tally in tallies.items()))
    kinds = ", ".join(f"{kind} {total[kind]}" for kind in ("constant", "axis", "operand", "in a body"))
    print(f"{total[NAMED] / total['planted']:.1%} are caught and named. The plants: {kinds}.")
    return total[NAMED] < WANTED * total["planted"]


if __name__ == "__main__":
    sys.exit(main())
