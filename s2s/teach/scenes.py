"""A scene is one drawing of the graph: the whole run, or one part of a fold, such as a trip.

The scene of a trip has that trip's nodes, and before them the earlier values that it reads. A page
holds as many scenes as it has room for. Neighbouring parts that it leaves out share one scene,
which has just a fold that does not open.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from s2s.teach.folding import Fold, folds
from s2s.teach.scopes import Decision, Mark
from s2s.teach.steps import Node
from s2s.teach.tape import Tape

Item = Node | Fold
START = Mark(0, 0, 0)
MAX_EARLIER = 10  # values that a scene reads and draws; any others share a box
# For a run of up to so many nodes, how many the scenes may hold. A long run has used up its time.
ROOM = {400: 1_000, 20_000: 160, math.inf: 72}
ELEMENTS_PER_NODE = 20_000  # of an array, that count as much as a node


@dataclass(eq=False)
class Link:
    """An edge as it is drawn. One with no `node` stands for `size` edges of a fold."""

    key: str
    source: Item
    target: Item
    node: Node | None = None
    edge: int = 0
    size: int = 1


def key_of(item: Item) -> str:
    return f"n{item.index}" if isinstance(item, Node) else item.key


def edge_key(node: Node, edge: int) -> str:
    return f"e{node.index}-{edge}"


class Scene:
    def __init__(self, tape: Tape, part: Fold | None = None, left_out: bool = False) -> None:
        """With no `part`, it is the scene of the whole run."""
        self.tape, self.part, self.key = tape, part, part.key if part else "all"
        self.start, self.stop = (part.start, part.stop) if part else (START, tape.end)
        self.left_out = left_out
        if part and left_out:
            self.folds = [part.some(part.numbers)]
        else:
            self.folds = folds(tape, self.start, self.stop)
        for k, fold in enumerate(self.folds):
            fold.key = f"{part.key if part else ''}f{k}"
        self.items = [event for event in self.events() if not isinstance(event, Decision)]
        self.nodes = [item for item in self.items if isinstance(item, Node)]
        self.earlier = self._earlier()
        self.links = [link for item in self.items for link in self._links_into(item)]

    def events(self) -> Iterator[Item | Decision]:
        """The nodes, folds and decisions, in the order in which they happened."""
        start = self.start
        for fold in (*self.folds, None):
            stop = fold.start if fold else self.stop
            decisions = deque(self.tape.decisions[start.decisions : stop.decisions])
            for node in self.tape.nodes[start.nodes : stop.nodes]:
                while decisions and decisions[0].before <= node.index:
                    yield decisions.popleft()
                yield node
            yield from decisions
            if fold:
                yield fold
                start = fold.stop

    def _earlier(self) -> list[Item]:
        sources = self.tape.sources(self.start.nodes, self.stop.nodes)
        indices = np.unique(sources[sources < self.start.nodes]).tolist()
        if len(indices) <= MAX_EARLIER:
            return [self.tape.nodes[k] for k in indices]
        ends = [*indices[: MAX_EARLIER // 2], *indices[-MAX_EARLIER // 2 :]]
        rest = Fold(START, self.start, None, key=f"{self.key}earlier")
        return [*(self.tape.nodes[k] for k in ends), rest]

    def owner(self, index: int) -> Item:
        """The node with this index, or the box that stands for it."""
        node = self.tape.nodes[index]
        if index < self.start.nodes:
            return node if node in self.earlier else self.earlier[-1]
        k = bisect.bisect_right(self.folds, index, key=lambda fold: fold.stop.nodes)
        inside = k < len(self.folds) and self.folds[k].start.nodes <= index
        return self.folds[k] if inside else node

    def _links_into(self, item: Item) -> list[Link]:
        if isinstance(item, Fold):
            read = self.tape.sources(item.start.nodes, item.stop.nodes)
            sizes = Counter[Item]()
            for index, size in zip(*np.unique(read[read < item.start.nodes], return_counts=True)):
                sizes[self.owner(int(index))] += int(size)
            return [_bundle(source, item, size) for source, size in sizes.items()]
        sources = [self.owner(parent.index) for parent in item.parents]
        sizes = Counter(source for source in sources if isinstance(source, Fold))
        found = [_bundle(source, item, size) for source, size in sizes.items() if size > 2]
        single = [(edge, source) for edge, source in enumerate(sources) if sizes[source] <= 2]
        return found + [Link(edge_key(item, e), source, item, item, e) for e, source in single]

    def into(self, item: Item) -> list[Link]:
        return [link for link in self.links if link.target is item]

    @cached_property
    def _out_of(self) -> dict[Item, list[Link]]:
        found = defaultdict(list)
        for link in itertools.chain.from_iterable(map(self.into, reversed(self.items))):
            found[link.source].append(link)
        return found

    def out_of(self, item: Item) -> list[Link]:
        """In the order in which the reverse sweep comes to them."""
        return self._out_of.get(item, [])

    @property
    def weight(self) -> int:
        """Roughly what it costs to hold, counted in nodes."""
        elements = sum(np.size(node.prototype) for node in self.nodes)
        return len(self.items) + 1 + elements // ELEMENTS_PER_NODE


def _bundle(source: Item, target: Item, size: int) -> Link:
    return Link(f"{key_of(source)}-{key_of(target)}", source, target, size=size)


def scenes(tape: Tape, wanted: Collection[int] = ()) -> list[Scene]:
    """The whole run, and then the parts of its folds. `wanted` parts are held whatever they cost.

    The folds take turns, and each is opened from its two ends inwards.
    """
    found = [Scene(tape)]
    room = next(room for size, room in ROOM.items() if len(tape.nodes) <= size)
    opened: dict[Fold, dict[int, Scene]] = {}
    turns: deque[tuple[Fold, Iterator[int]]] = deque()

    def offer(scene: Scene) -> None:
        for fold in scene.folds:
            opened[fold] = {}
            ends = itertools.chain.from_iterable(zip(fold.numbers, reversed(fold.numbers)))
            turns.append((fold, ends))
            for number in wanted:
                if number in fold.numbers:
                    hold(fold, number)

    def hold(fold: Fold, number: int) -> int:
        scene = opened[fold][number] = _part(tape, fold, range(number, number + 1))
        found.append(scene)
        offer(scene)
        return scene.weight

    offer(found[0])
    while turns and room > 0:
        fold, numbers = turn = turns.popleft()
        if number := next((k for k in numbers if k not in opened[fold]), None):
            room -= hold(fold, number)
            turns.append(turn)
    for fold, parts in opened.items():
        fold.scenes = _with_gaps(tape, fold, parts) if parts else []
        found += [scene for scene in fold.scenes if scene.left_out]
    return found


def _part(tape: Tape, fold: Fold, numbers: range, left_out: bool = False) -> Scene:
    part = fold.some(numbers)
    part.key = f"{fold.key}p{numbers[0]}"
    return Scene(tape, part, left_out)


def _with_gaps(tape: Tape, fold: Fold, parts: dict[int, Scene]) -> list[Scene]:
    found, expected = [], fold.numbers.start
    for number in (*sorted(parts), fold.numbers.stop):
        if number > expected:
            found.append(_part(tape, fold, range(expected, number), left_out=True))
        found += [parts[number]] if number in parts else []
        expected = number + 1
    return found
