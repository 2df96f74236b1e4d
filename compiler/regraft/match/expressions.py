"""Compiles expression patterns."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import PatternError
from regraft.ir.expr import MIRRORED, Call, Either, Expr, Op, OpChoice, Output
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.ir.tensors import Tensor
from regraft.match.conditions import attribute_holds, attribute_of, describe
from regraft.match.leaves import literal_mismatch, same_value, var_mismatch
from regraft.match.machine import Instruction, Match, Program, State, hand_over
from regraft.match.paths import Path
from regraft.match.patterns import Approx, Group, Siblings, Through, Var, children, height, is_literal, labels, parts

_MISSING: Any = object()


def compile_expression(pattern: Any) -> Program:
    """A tuple of patterns has several results; each must share a label or a node with one before it."""
    roots = pattern if isinstance(pattern, tuple) else (pattern,)
    if is_all_optional_outputs(roots):
        return attrs.evolve(compile_expression(roots[0]), optional_results=len(roots))
    if not roots:
        raise PatternError("a pattern cannot be empty")
    everything = [item for root in roots for item in parts(root)]
    ops = [op for item in everything for op in ((item.op,) if isinstance(item, Group) else getattr(item, "ops", ()))]
    dialects = sorted({op.dialect for op in ops if op.dialect})
    if len(dialects) > 1:
        raise PatternError(f"the pattern mixes ops of {' and '.join(dialects)}")
    _check_parts(everything, pattern)
    compiler = _Compiler()
    if isinstance(pattern, Siblings):
        first, start = pattern.pattern, _siblings(pattern)
    else:
        instruction: Instruction = hand_over
        for index in range(len(roots) - 1, 0, -1):
            instruction = compiler.further_root(roots[index], roots[:index], instruction)
        first, start = roots[0], compiler.first_root(roots[0], instruction)
    size = sum(len(item.parts) - 1 if isinstance(item, Group) else isinstance(item, Call) for item in everything)
    keys = _root_keys(first)
    program = Program(
        start, compiler.registers, labels(*roots), keys, _operand_keys(first), size, next(iter(dialects), None)
    )
    return attrs.evolve(program, height=height(pattern)) if first is pattern else program


def _check_parts(everything: Sequence[Any], whole: Any) -> None:
    for item in everything:
        if isinstance(item, Siblings) and item is not whole:
            raise PatternError("siblings() must be the whole pattern")
        inner = children(item)
        for part in inner[:-1] if isinstance(item, Call) and inner and inner[-1] is ... else inner:
            if not (part is None or isinstance(part, Expr) or is_literal(part)):
                raise PatternError(f"{part!r} cannot stand in a pattern here")


def is_all_optional_outputs(roots: Sequence[Any]) -> bool:
    """Whether they are what `call.outputs(count, optional=True)` gives, with a count above 1."""
    call = roots[0].call if len(roots) > 1 and isinstance(roots[0], Output) else None
    if call is None or not call.may_lack_outputs or call.count != len(roots):
        return False
    return all(isinstance(root, Output) and root.call is call and root.index == i for i, root in enumerate(roots))


def _keys(ops: Sequence[Op]) -> frozenset[str]:
    mirrored = (f"*{MIRRORED[op.name]}" for op in ops if op.dialect is None and op.name in MIRRORED)
    return frozenset([*(op.key for op in ops), *mirrored])


def _producer_keys(pattern: Any) -> frozenset[str] | None:
    """The ops that can make a value that fits the pattern; None if it need not be made by a node."""
    match pattern:
        case Call():
            return _keys(pattern.ops)
        case Output():
            return _keys(pattern.call.ops)
        case Group():
            return frozenset({"*Mul", "*Div"} if pattern.op.name == "Mul" else {"*Add"})
        case Through():
            below = frozenset() if pattern.at_least else _producer_keys(pattern.source)
            return None if below is None else below | _keys(pattern.ops)
        case Either():
            choices = [_producer_keys(choice) for choice in pattern.choices]
            return None if None in choices else frozenset(key for keys in choices for key in keys or ())
    return None


def _root_keys(pattern: Any) -> frozenset[str]:
    keys = _producer_keys(pattern)
    if keys is None:
        hint = f"; call it on its operands, as in {pattern!r}(x)" if isinstance(pattern, Op | OpChoice) else ""
        raise PatternError(f"a pattern must end in an op, and {pattern!r} does not{hint}")
    return keys


def _operand_keys(pattern: Any) -> tuple[tuple[frozenset[str], ...], ...]:
    if isinstance(pattern, Either):
        return tuple(needed for choice in pattern.choices for needed in _operand_keys(choice))
    inputs = pattern.inputs if isinstance(pattern, Call) else ()
    return (tuple(keys for item in inputs if (keys := _producer_keys(item)) is not None),)


def _output_indices(pattern: Any) -> list[int]:
    if isinstance(pattern, Either):
        return sorted({index for choice in pattern.choices for index in _output_indices(choice)})
    return [pattern.index if isinstance(pattern, Output) else 0]


class _Compiler:
    """A part is compiled once for each way that leads to it, so the operands of an op wait until a node has that op.

    Each part is given the first of the registers that it may use. Alternatives share theirs.
    """

    def __init__(self) -> None:
        self.registers = 0
        self._needs: dict[Expr, int] = {}

    def _need(self, pattern: Any) -> int:
        """How many registers the parts of a pattern take."""
        if not isinstance(pattern, Expr):
            return 0
        if pattern not in self._needs:
            inner = list(map(self._need, children(pattern)))
            self._needs[pattern] = max(inner) if isinstance(pattern, Either | Output) else len(inner) + sum(inner)
        return self._needs[pattern]

    def first_root(self, pattern: Any, rest: Instruction) -> Instruction:
        at_node = self._at_node(pattern, rest)
        return lambda state: at_node(state, state.root)

    def further_root(self, pattern: Any, earlier: Sequence[Any], rest: Instruction) -> Instruction:
        known = {id(item) for root in earlier for item in parts(root)}
        names = labels(*earlier)
        links = [
            item
            for item in parts(pattern)
            if (isinstance(item, Var) and item.name in names) or (isinstance(item, Call) and id(item) in known)
        ]
        if not links:
            raise PatternError(f"{pattern!r} is not connected to the results before it")
        at_node, keys, reach = self._at_node(pattern, rest), _root_keys(pattern), height(pattern)

        def instruction(state: State) -> bool:
            found = (state.bound.get(item.name) if isinstance(item, Var) else state.calls.get(item) for item in links)
            anchor = next((item for item in found if item is not None), None)
            # These are lists, since a rewrite that is undone in the loop reorders the uses.
            if isinstance(anchor, Node):
                candidates = [anchor, *_below(anchor.outputs, reach, keys)]
            else:
                candidates = list(_below([anchor], reach, keys)) if anchor else []
            for node in candidates:
                if node.graph is state.root.graph and at_node(state, node):
                    return True
            if state.trace:
                state.trace.fail(state, f"nothing that reads {anchor} matches {pattern!r}")
            return False

        return instruction

    def _at_node(self, pattern: Any, rest: Instruction) -> Any:
        slot, indices = self.registers, _output_indices(pattern)
        self.registers += 1 + self._need(pattern)
        inner = self.compile(pattern, slot, slot + 1, rest)

        def at_node(state: State, node: Node) -> bool:
            for index in indices:
                if index < len(node.outputs) and (value := node.outputs[index]) not in state.results:
                    state.registers[slot] = value
                    state.results.append(value)
                    if inner(state):
                        return True
                    state.results.pop()
            return False

        return at_node

    def compile(self, pattern: Any, slot: int, free: int, rest: Instruction) -> Instruction:
        """An instruction that matches the value in register `slot`, then goes on with `rest`."""
        match pattern:
            case Var():
                return _var(pattern, slot, rest)
            case Call():
                return self._call(pattern, 0, slot, free, rest)
            case Output():
                return self._call(pattern.call, pattern.index, slot, free, rest)
            case Either():
                return _first_of(
                    [(_producer_keys(item), self.compile(item, slot, free, rest)) for item in pattern.choices], slot
                )
            case Group():
                return self._group(pattern, slot, free, rest)
            case Through():
                return self._through(pattern, slot, free, rest)
            case None:
                return _absent(slot, rest)
        return _literal(pattern, slot, rest)

    def _sequence(self, patterns: Sequence[Any], base: int, rest: Instruction) -> Instruction:
        """For the values in the registers from `base` on."""
        free = base + len(patterns)
        for offset in reversed(range(len(patterns))):
            rest = self.compile(patterns[offset], base + offset, free, rest)
            free += self._need(patterns[offset])
        return rest

    def _call(self, call: Call, index: int, slot: int, base: int, rest: Instruction) -> Instruction:
        is_open = bool(call.inputs) and call.inputs[-1] is ...
        patterns = call.inputs[:-1] if is_open else call.inputs
        alike, conditions = call.alike, tuple(call.attributes.items())
        if alike is not None:
            is_open, patterns, conditions = True, patterns[: alike.operands], ()
        match_operands: Instruction | None = None
        keys, count, label = _keys(call.ops), len(patterns), call.label
        mirrored = keys - {op.key for op in call.ops}
        end = base + count

        def instruction(state: State) -> bool:
            nonlocal match_operands
            value = state.registers[slot]
            node = value and value.producer
            trace = state.trace
            if node is None or keys.isdisjoint(node.facts.keys) or value.index != index or not node.facts.matchable:
                if trace:
                    trace.fail(state, _wrong_producer(value, "|".join(map(repr, call.ops)), index))
                return False
            earlier = state.calls.get(call)
            if earlier is not None or (label and state.bound.get(label, node) is not node):
                if earlier is not node and trace:
                    trace.fail(state, f"{node} is not the same node as {earlier or state.bound[label]}")  # type: ignore[index]
                return earlier is node and rest(state)
            for name, condition in conditions:
                if not attribute_holds(condition, node, name):
                    if trace:
                        trace.fail(
                            state, f"{node} has {name}={attribute_of(node, name)!r}, not {describe(condition)}", 0.9
                        )
                    return False
            if alike is not None and not alike.holds(node):
                if trace:
                    trace.fail(state, f"{node} does not provably take the same elements as {call!r}", 0.9)
                return False
            operands = node.operands[::-1] if mirrored and not mirrored.isdisjoint(node.facts.keys) else node.operands
            if (len(operands) > count and not is_open and any(operands[count:])) or (
                call.count is not None and not call._fits_outputs(len(node.outputs))
            ):
                if trace:
                    trace.fail(state, _wrong_arity(node, call), 0.9)
                return False
            match_operands = match_operands or self._sequence(patterns, base, rest)
            is_first_label = label and label not in state.bound
            if label:
                state.bound[label] = node
            state.calls[call] = node
            state.nodes.append(node)
            for order in _orders(operands, count) if node.facts.commutative else (operands,):
                state.registers[base:end] = order if len(order) == count else (*order, *[None] * count)[:count]
                if match_operands(state):
                    return True
            state.nodes.pop()
            del state.calls[call]
            if is_first_label:
                del state.bound[label]  # type: ignore[arg-type]
            return False

        return instruction

    def _group(self, group: Group, slot: int, base: int, rest: Instruction) -> Instruction:
        # Ops come first: they reject soonest, and bind the labels that the plain operands repeat.
        patterns = sorted(group.parts, key=lambda item: isinstance(item, Var))
        match_operands = self._sequence(patterns, base, rest)
        role, count = group.op.name, len(patterns)
        takes_numbers = [isinstance(item, int | float | Approx) for item in patterns]
        keys = [_producer_keys(item) for item in patterns]
        divides = role == "Mul" and any(takes_numbers)

        def may_be(position: int, leaf: Value) -> bool:
            needed = keys[position]
            if needed is not None:
                return leaf.producer is not None and not needed.isdisjoint(leaf.producer.facts.keys)
            return leaf.weight is not None if takes_numbers[position] else bool(leaf.name)

        def instruction(state: State) -> bool:
            value = state.registers[slot]
            depth = len(state.nodes)
            for leaves, nodes in _groupings(value, role, count, divides) if value else ():
                state.nodes += nodes
                choices = [[i for i, leaf in enumerate(leaves) if may_be(position, leaf)] for position in range(count)]
                for order in itertools.product(*choices):
                    if len(set(order)) == count:
                        state.registers[base : base + count] = [leaves[i] for i in order]
                        if match_operands(state):
                            return True
                if state.trace:
                    state.trace.fail(state, f"the operands {', '.join(map(repr, leaves))} do not fit {group!r}")
                del state.nodes[depth:]
            if state.trace:
                state.trace.fail(state, f"{value} is not made of {count} operands as in {group!r}")
            return False

        return instruction

    def _through(self, chain: Through, slot: int, source_slot: int, rest: Instruction) -> Instruction:
        keys, name = _keys(chain.ops), chain.name
        match_source = self.compile(chain.source, source_slot, source_slot + 1, rest)

        def instruction(state: State) -> bool:
            value, depth = state.registers[slot], len(state.nodes)
            earlier = state.bound.get(name) if name else None
            nodes: tuple[Node, ...] = ()
            while value is not None:
                if len(nodes) >= chain.at_least and (earlier is None or earlier == Path(value, nodes)):
                    state.registers[source_slot] = value
                    if name:
                        state.bound[name] = Path(value, nodes)
                    if match_source(state):
                        return True
                node = value.producer
                if node is None or keys.isdisjoint(node.facts.keys) or value.index or not node.facts.matchable:
                    if state.trace and len(nodes) < chain.at_least:
                        state.trace.fail(state, _wrong_producer(value, "|".join(map(repr, chain.ops)), 0))
                    break
                if len(nodes) == chain.at_most or not node.inputs:
                    break
                value, nodes = node.inputs[0], (node, *nodes)
                state.nodes.append(node)
            del state.nodes[depth:]
            if name and earlier is None:
                state.bound.pop(name, None)
            return False

        return instruction


def _first_of(choices: Sequence[tuple[frozenset[str] | None, Instruction]], slot: int) -> Instruction:
    def instruction(state: State) -> bool:
        value = state.registers[slot]
        made_by = value.producer.facts.keys if value is not None and value.producer is not None else ()
        for keys, choice in choices:
            if (keys is None or state.trace or not keys.isdisjoint(made_by)) and choice(state):
                return True
        return False

    return instruction


def _var(var: Var, slot: int, rest: Instruction) -> Instruction:
    name = var.name
    takes_any = type(var) is Var and all(item is None for item in (var.dtype, var.rank, var.shape, var.where))

    def instruction(state: State) -> bool:
        value = state.registers[slot]
        if (value is None or not takes_any) and (reason := var_mismatch(var, value)):
            if state.trace:
                state.trace.fail(state, reason(), misfit=value)
            return False
        earlier = state.bound.get(name, _MISSING)
        if earlier is not _MISSING:
            if same_value(earlier, value):
                return rest(state)
            if state.trace:
                state.trace.fail(state, f"'{name}' would be both {earlier} and {value}")
            return False
        state.bound[name] = value
        if rest(state):
            return True
        del state.bound[name]
        return False

    return instruction


def _literal(literal: Any, slot: int, rest: Instruction) -> Instruction:
    def instruction(state: State) -> bool:
        value = state.registers[slot]
        reason = literal_mismatch(literal, value)
        if reason and state.trace:
            state.trace.fail(state, reason(), 0.005 if value and value.weight else 0)
        return not reason and rest(state)

    return instruction


def _absent(slot: int, rest: Instruction) -> Instruction:
    def instruction(state: State) -> bool:
        value = state.registers[slot]
        if value is not None and state.trace:
            state.trace.fail(state, f"{value} is given where the pattern has no input")
        return value is None and rest(state)

    return instruction


def _siblings(group: Siblings) -> Instruction:
    one = compile_expression(group.pattern)
    shared, reach = [var.name for var in group.share], height(group.pattern)

    def members(first: Match, root: Node) -> Iterator[Match]:
        for node in _below([first[shared[0]]], reach, _root_keys(group.pattern)):
            found: list[Match] = []

            def accept(match: Match, found: list[Match] = found) -> bool:
                if all(match[name] is first[name] for name in shared):
                    found.append(match)
                return bool(found)

            if node.graph is root.graph and one.run(node, accept):
                yield found[0]

    def instruction(state: State) -> bool:
        def gather(first: Match) -> bool:
            others = members(first, state.root)
            leader = next(others, None)
            if leader is None or leader.nodes[0] is not state.root:
                return False  # the group is offered once, at its first member
            matches = sorted([leader, *others], key=lambda match: match.nodes[0].position)
            if len(matches) < group.at_least:
                if state.trace:
                    state.nodes = list(first.nodes)
                    state.trace.fail(
                        state, f"only {len(matches)} of {group.at_least} siblings read {first[shared[0]]}", 1
                    )
                return False
            bound = {name: first[name] if name in shared else [match[name] for match in matches] for name in one.labels}
            nodes = tuple(dict.fromkeys(node for match in matches for node in match.nodes))
            return state.accept(Match(bound, nodes, tuple(match.results[0] for match in matches)))

        return one.run(state.root, gather, state.trace)

    return instruction


def _below(values: Sequence[Value], reach: int, keys: frozenset[str]) -> Iterator[Node]:
    """The nodes with one of these ops, up to `reach` nodes downstream of the values."""
    seen: set[Node] = set()
    for _ in range(reach):
        level = []
        for node, _port in itertools.chain.from_iterable(value.uses for value in values):
            if node not in seen and node.facts is not RESULTS:
                seen.add(node)
                level += node.outputs
                if not keys.isdisjoint(node.facts.keys):
                    yield node
        values = level


def _orders(operands: Sequence[Value | None], count: int) -> Iterable[Sequence[Value | None]]:
    if len(operands) == 2:
        return (operands,) if operands[0] is operands[1] else (operands, operands[::-1])
    return (
        dict.fromkeys(itertools.permutations(operands, min(count, len(operands))))
        if len(operands) <= 5
        else (operands,)
    )


def _groupings(value: Value, role: str, count: int, divides: bool) -> Iterator[tuple[list[Value], list[Node]]]:
    """Each way to read `value` as `count` operands joined by nodes of one role."""
    if count == 1:
        yield [value], []
        return
    node = value.producer
    if node is None or len(node.inputs) != 2 or node.inputs[0] is None or node.inputs[1] is None:
        return
    left, right = node.inputs[0], node.inputs[1]
    if node.facts.role == role:
        for share in range(1, count):
            for leaves, nodes in _groupings(left, role, share, divides):
                for more_leaves, more_nodes in _groupings(right, role, count - share, divides):
                    yield leaves + more_leaves, [node, *nodes, *more_nodes]
    elif (
        divides
        and node.facts.role == "Div"
        and (divisor := right.weight)
        and divisor.dtype.is_float
        and divisor.size == 1
    ):
        with np.errstate(all="ignore"):
            inverse = Value(value.graph, "", const=Tensor.of(1 / divisor.array.astype(np.float64), divisor.dtype))
        for leaves, nodes in _groupings(left, role, count - 1, divides):
            yield [*leaves, inverse], [node, *nodes]


def _wrong_producer(value: Value | None, wanted: str, index: int) -> str:
    if value is None:
        return f"an input is left out where {wanted} is needed"
    node = value.producer
    if node is None:
        return f"{value} is {'an input' if value.is_input else 'a constant'}, not the result of {wanted}"
    if not node.facts.matchable:
        why = "takes attributes from the caller of its function" if node.facts.known else "is of an unknown opset"
        return f"{node} {why}"
    if value.index != index:
        return f"{value} is output {value.index} of {node}, not output {index} of {wanted}"
    return f"{value} comes from {node}{f' of the domain {node.domain}' if node.domain else ''}, not from {wanted}"


def _wrong_arity(node: Node, call: Call) -> str:
    if not call._fits_outputs(len(node.outputs)):
        return f"{node} has {len(node.outputs)} outputs, not {call.count}"
    return (
        f"{node} has {len(node.operands)} operands, and the pattern {len(call.inputs)} (end it with ... to allow more)"
    )
