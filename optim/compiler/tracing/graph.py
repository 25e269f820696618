"""What a traced body computes for one element, as a graph of formulas."""

from typing import NamedTuple

WHERE = "{1} if {0} else {2}"


class Node(NamedTuple):
    """`formula` is Python source with a {} for each operand, which is an earlier node's number.

    A node that `varies` has a value for each element, in the arrays' dtype. Any other has one
    value for the whole array, in float64 like a Python number. True and False are 1 and 0.
    """

    formula: str
    operands: tuple[int, ...]
    varies: bool


class Graph:
    """Equal nodes get one number, so the runs through a body's branches share their common work."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._merged: dict[tuple[int, int, int], int] = {}

    def add(self, formula: str, *operands: int, varies: bool = False) -> int:
        node = Node(formula, operands, varies or any(map(self.varies, operands)))
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def varies(self, node: int) -> bool:
        return self.nodes[node].varies

    def merge(self, condition: int, yes: int, no: int) -> int:
        """`yes if condition else no`, choosing as early as possible so that less is done twice."""
        key = condition, yes, no
        if yes != no and key not in self._merged:
            first, second = self.nodes[yes], self.nodes[no]
            alike = first.formula == second.formula and first.varies == second.varies
            # A choice by element would take maths on plain numbers down to the arrays' precision.
            if alike and (first.varies or not self.varies(condition)):
                pairs = zip(first.operands, second.operands, strict=True)
                operands = [self.merge(condition, a, b) for a, b in pairs]
                self._merged[key] = self.add(first.formula, *operands, varies=first.varies)
            else:
                self._merged[key] = self.add(WHERE, condition, yes, no)
        return self._merged.get(key, yes)

    def needed_for(self, results: list[int]) -> list[int]:
        """The nodes that `results` depend on, operands first."""
        needed = set(results)
        for node in reversed(range(len(self.nodes))):
            if node in needed:
                needed.update(self.nodes[node].operands)
        return sorted(needed)
