"""The page of `regraft optimize --report FILE.html`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from regraft.cli.pages.drawings import Box, draw
from regraft.cli.pages.examples import Examples
from regraft.cli.pages.markup import Markup, figures, number, page, table, tag
from regraft.cli.pages.precision import precision_sections
from regraft.errors import byte_size, counted
from regraft.pipeline.report import Report, why_unchecked

_BAR_PIXELS = 140


def optimization_page(report: Report, examples: Examples, file_bytes: tuple[int, int], name: str) -> str:
    before, after = report.before, report.after
    verified = report.verification.summary if report.verification else "not verified"
    return page(
        f"Optimization of {name}",
        *(tag("p", line, class_="quiet") for line in (verified, *report.notes)),
        figures(
            ("nodes", f"{before.nodes:,} → {after.nodes:,}"),
            ("file", " → ".join(map(byte_size, file_bytes))),
            ("weights", f"{byte_size(before.weight_bytes)} → {byte_size(after.weight_bytes)}"),
            ("rewrites", f"{len(report.rewrites):,}"),
            ("time in passes", f"{sum(run.seconds for run in report.passes):.2f} s"),
        ),
        *(precision_sections(report.precision) if report.precision else ()),
        tag(
            "div",
            tag("section", tag("h2", "Ops"), _ops(report)),
            tag("section", tag("h2", "Passes"), _passes(report)),
            class_="columns",
        ),
        *(_checks(report) if report.rewrites else ()),
        tag("h2", "One rewrite of each rule"),
        *(_rules(report, examples) if report.rewrites else [tag("p", "No rule fired.")]),
    )


def _bar(amount: float, most: float, kind: str = "bar") -> Markup:
    return tag("div", class_=kind, style=f"width: {_BAR_PIXELS * amount / (most or 1):.1f}px")


def _ops(report: Report) -> Markup:
    before, after = report.before.ops, report.after.ops
    most, rows = max([0, *before.values(), *after.values()]), []
    for op in sorted({**before, **after}, key=lambda op: (after.get(op, 0) - before.get(op, 0), op)):
        old, new = before.get(op, 0), after.get(op, 0)
        change = number(new - old, f"{new - old:+,}" if new != old else "")
        bars = tag("td", _bar(old, most, "bar old"), _bar(new, most))
        rows.append(tag("tr", tag("td", op), number(old), number(new), change, bars))
    return table(("op", "before", "after", "change", ""), rows, numbers=(1, 2, 3))


def _passes(report: Report) -> Markup:
    runs = {name: [run for run in report.passes if run.name == name] for name in (run.name for run in report.passes)}
    times = {name: sum(run.seconds for run in runs[name]) for name in runs}
    rows = []
    for name, seconds in times.items():
        counts = number(len(runs[name])), number(sum(run.rewrites for run in runs[name]))
        bar = tag("td", _bar(seconds, max(times.values())))
        rows.append(tag("tr", tag("td", name), *counts, number(seconds, f"{seconds:.3f}"), bar))
    return table(("pass", "runs", "rewrites", "seconds", ""), rows, numbers=(1, 2, 3))


def _checks(report: Report) -> Iterator[Markup]:
    """Every rewrite, those that were not checked first."""
    yield tag("h2", "Checks")
    reasons = {rewrite.number: why_unchecked(report, rewrite) for rewrite in report.rewrites}
    for is_checked, title in ((False, "not checked"), (True, "checked")):
        rows = []
        for rewrite in (rewrite for rewrite in report.rewrites if (reasons[rewrite.number] is None) == is_checked):
            place = next((f"{op} '{name}'" for op, name in (*rewrite.removed, *rewrite.made)), "")
            texts = (rewrite.pass_name, rewrite.rule, place, reasons[rewrite.number] or "checked")
            rows.append(tag("tr", number(rewrite.number), *(tag("td", text) for text in texts)))
        if rows:
            listed = table(("rewrite", "pass", "rule", "at", "outcome"), rows, numbers=(0,))
            summary = tag("summary", f"{counted(len(rows), 'rewrite')} {title}")
            yield tag("details", summary, listed) if is_checked else tag("details", summary, listed, open="")


def _rules(report: Report, examples: Examples) -> Iterator[Markup]:
    for (pass_name, rule), count in report.rules_fired.items():
        example = examples.found[pass_name, rule]
        rewrite = example.rewrite
        about = f" {count:,} in all, {rewrite.numerics}; this is rewrite {rewrite.number}"
        if not example.is_whole:
            about += f", of whose {len(rewrite.removed):,} old and {len(rewrite.made):,} new nodes the first are drawn"
        yield tag("h3", f"{pass_name} / {rule}", tag("span", about, class_="quiet"))
        if example.before or example.after:
            yield tag("div", _figure("before", example.before), _figure("after", example.after), class_="columns")
        else:
            yield tag("p", "It changed no node, so there is nothing to draw.")


def _figure(side: str, boxes: Sequence[Box]) -> Markup:
    nothing = "No node was removed." if side == "before" else "No node was added."
    ops = ", ".join(box.title for box in boxes if box.is_op) or nothing
    content = draw(boxes, f"{side}: {ops}") if boxes else tag("p", nothing)
    return tag("figure", tag("figcaption", side, class_="quiet"), content)
