"""The innermost steps of the matrix product, written as vector instructions."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features

from .jit import intrinsic

TILE_ROWS = 6  # Times two vectors: twelve of the sixteen AVX2 registers.
TILE_BYTES = 128 if "+avx512f" in get_host_cpu_features() else 64
_VALUES_PER_LINE = 16
_INT, _WORD = ir.IntType(32), cgutils.intp_t


def _lanes(memory: Any) -> int:
    return TILE_BYTES * 8 // memory.dtype.bitwidth


def _call(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def _prefetch(builder: Any, data: Any, offset: Any) -> None:
    address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INT(0), _INT(3), _INT(1)])


class _Rows:
    """Emits loads and stores of one tile row, of which only the first `columns` lanes exist."""

    def __init__(self, builder: Any, memory: Any, columns: Any) -> None:
        self.builder, self.lanes = builder, _lanes(memory)
        self.suffix = f"v{self.lanes}f{memory.dtype.bitwidth}.p0"
        lane_numbers = ir.VectorType(_INT, self.lanes)(list(range(self.lanes)))
        limit = self.spread(builder.trunc(columns, _INT))
        self.mask = builder.icmp_signed("<", lane_numbers, limit)

    def spread(self, value: Any) -> Any:
        zeros = ir.VectorType(value.type, self.lanes)(None)
        first = self.builder.insert_element(zeros, value, _INT(0))
        return self.builder.shuffle_vector(first, zeros, ir.VectorType(_INT, self.lanes)(None))

    def at(self, data: Any, row: Any, step: Any) -> Any:
        start = self.builder.gep(data, [self.builder.mul(row, step)])
        vector = ir.VectorType(data.type.pointee, self.lanes)
        return self.builder.bitcast(start, vector.as_pointer())

    def load(self, row: Any) -> Any:
        args = [row, _INT(4), self.mask, row.type.pointee(None)]
        return _call(self.builder, f"llvm.masked.load.{self.suffix}", row.type.pointee, args)

    def store(self, value: Any, row: Any) -> None:
        args = [value, row, _INT(4), self.mask]
        _call(self.builder, f"llvm.masked.store.{self.suffix}", ir.VoidType(), args)


@intrinsic
def tile_width(_: Any, memory: Any) -> Any:
    return types.intp(memory), lambda *_: _WORD(_lanes(memory))


@intrinsic
def copy_row(_: Any, source: Any, target: Any, columns: Any) -> Any:
    """Copy `columns` values, and pad them with zeros to a tile's width."""

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> None:
        rows = _Rows(builder, source, args[2])
        start, end = (rows.at(each, _WORD(0), _WORD(0)) for each in args[:2])
        builder.store(rows.load(start), end, align=4)

    return types.void(source, target, types.intp), codegen


@intrinsic
def tile(_: Any, a: Any, panel: Any, start: Any, result: Any, shape: Any, whole: Any) -> Any:
    """result = start + a @ panel, with `start` and `result` as (data, step between rows).

    `a` is (data, its rows' offsets, its columns' offsets, whether to prefetch the next tile's
    rows). With `whole`, full vectors are stored even if the tile is narrower.
    """

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> None:
        data, down, across, prefetches = cgutils.unpack_tuple(builder, args[0])
        height, depth, columns = cgutils.unpack_tuple(builder, args[4])
        rows = _Rows(builder, panel, columns)
        # A short tile repeats its last row, which needs no second kernel.
        last = builder.sub(height, _WORD(1))
        numbers = [_least(builder, _WORD(number), last) for number in range(TILE_ROWS)]

        def item(table: Any, index: Any) -> Any:
            return builder.load(builder.gep(table, [index]))

        def rows_of(matrix: Any) -> list[Any]:
            first, step = cgutils.unpack_tuple(builder, matrix)
            return [rows.at(first, number, step) for number in numbers]

        sums = [cgutils.alloca_once_value(builder, rows.load(row)) for row in rows_of(args[2])]
        a_rows = [builder.gep(data, [item(down, number)]) for number in numbers]

        def multiply_add(k: Any) -> None:
            offset = item(across, k)
            b = builder.load(rows.at(args[1], k, _WORD(rows.lanes)), align=64)
            for total, a_row in zip(sums, a_rows, strict=True):
                product = builder.fmul(rows.spread(item(a_row, offset)), b, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)

        # With no prefetching, the outer loop runs once.
        run = builder.select(prefetches, _WORD(_VALUES_PER_LINE), depth)
        with cgutils.for_range_slice(builder, _WORD(0), depth, run) as (first, _):
            with builder.if_then(prefetches):
                for number in map(_WORD, range(TILE_ROWS, 2 * TILE_ROWS)):
                    _prefetch(builder, builder.gep(data, [item(down, number)]), item(across, first))
            stop = _least(builder, builder.add(first, run), depth)
            with cgutils.for_range(builder, stop, start=first) as loop:
                multiply_add(loop.index)
        results = list(zip(map(builder.load, sums), rows_of(args[3]), strict=True))
        with builder.if_else(args[5]) as (plain, masked):
            with plain:
                for value, row in results:
                    builder.store(value, row, align=4)
            with masked:
                for value, row in results:
                    rows.store(value, row)

    return types.void(a, panel, start, result, shape, whole), codegen
