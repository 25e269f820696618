"""The matrix product, on the same threads as the optimizer's loops.

BLAS would bring a second thread pool, and two spinning pools fight over the cores. Its sums also
change order with the thread count. Here every element is summed in one order, so results are the
same to the bit on any number of threads.

The scheme is the usual one. A panel of B is copied to where the first-level cache keeps it, and a
tile of the result stays in vector registers while rows of A sweep down the panel.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features

from .jit import inner, intrinsic, pointer, stack_buffer
from .kernel import OptionalVector, OutMatrix, StridedMatrix, kernel
from .threads import parallel, span

TILE_ROWS = 6  # Times two vectors: twelve of the sixteen AVX2 registers.
PANEL_DEPTH = 256
BLOCK_ROWS = 44 * TILE_ROWS  # A block of A this tall stays in the second-level cache.
REPACK_COLUMNS = 256  # From here, it pays to copy a transposed A into the order it is read in.
SMALL_RESULT, MAX_SLICES = 2048, 8
PRODUCTS_PER_THREAD = 100_000
_TILE_BYTES = 128 if "+avx512f" in get_host_cpu_features() else 64

_panel_buffer = stack_buffer(PANEL_DEPTH * _TILE_BYTES // 4)
_block_buffer = stack_buffer(PANEL_DEPTH * BLOCK_ROWS + 64)
_partial_buffer = stack_buffer(SMALL_RESULT * (MAX_SLICES - 1))
_row_buffer = stack_buffer(_TILE_BYTES // 4)
_INT = ir.IntType(32)


def _lanes(memory: Any) -> int:
    return _TILE_BYTES * 8 // memory.dtype.bitwidth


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
        return self.builder.bitcast(
            start, ir.VectorType(data.type.pointee, self.lanes).as_pointer()
        )

    def load(self, row: Any) -> Any:
        vector = row.type.pointee
        return self._masked("load", vector, [row, _INT(4), self.mask, vector(None)])

    def store(self, value: Any, row: Any) -> None:
        self._masked("store", ir.VoidType(), [value, row, _INT(4), self.mask])

    def _masked(self, action: str, result: Any, args: list[Any]) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        name = f"llvm.masked.{action}.{self.suffix}"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )


@intrinsic
def _tile_width(_: Any, memory: Any) -> Any:
    return types.intp(memory), lambda context, *_: context.get_constant(types.intp, _lanes(memory))


@intrinsic
def _copy_rows(_: Any, source: Any, down: Any, target: Any, step: Any, shape: Any) -> Any:
    """Copy rows in order, each padded with zeros to a tile's width."""

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> None:
        count, columns = cgutils.unpack_tuple(builder, args[4])
        rows = _Rows(builder, source, columns)
        with cgutils.for_range(builder, count) as loop:
            value = rows.load(rows.at(args[0], loop.index, args[1]))
            builder.store(value, rows.at(args[2], loop.index, args[3]), align=4)

    return types.void(source, types.intp, target, types.intp, shape), codegen


@intrinsic
def _tile(_: Any, a: Any, panel: Any, start: Any, result: Any, shape: Any) -> Any:
    """result = start + a @ panel. Each matrix but the panel is a pointer and its strides."""

    def codegen(_: Any, builder: Any, __: Any, args: Any) -> None:
        a_data, a_down, a_across = cgutils.unpack_tuple(builder, args[0])
        height, depth, columns = cgutils.unpack_tuple(builder, args[4])
        rows, width = _Rows(builder, panel, columns), depth.type(_lanes(panel))
        # A short tile repeats its last row, which needs no second kernel.
        last = builder.sub(height, height.type(1))
        numbers = [
            builder.select(builder.icmp_signed("<", number, last), number, last)
            for number in map(height.type, range(TILE_ROWS))
        ]

        def rows_of(matrix: Any) -> list[Any]:
            data, down = cgutils.unpack_tuple(builder, matrix)
            return [rows.at(data, number, down) for number in numbers]

        sums = [cgutils.alloca_once_value(builder, rows.load(row)) for row in rows_of(args[2])]
        a_rows = [builder.gep(a_data, [builder.mul(number, a_down)]) for number in numbers]
        with cgutils.for_range(builder, depth) as loop:
            b = builder.load(rows.at(args[1], loop.index, width), align=64)
            for total, a_row in zip(sums, a_rows, strict=True):
                value = builder.load(builder.gep(a_row, [builder.mul(loop.index, a_across)]))
                product = builder.fmul(rows.spread(value), b, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        results = list(zip(map(builder.load, sums), rows_of(args[3]), strict=True))
        with builder.if_else(builder.icmp_signed("==", columns, width)) as (whole, ragged):
            with whole:  # Masked stores are slow on some CPUs.
                for value, row in results:
                    builder.store(value, row, align=4)
            with ragged:
                for value, row in results:
                    rows.store(value, row)

    return types.void(a, panel, start, result, shape), codegen


@inner
def _pack(source: Any, down: int, across: int, target: Any, step: int, shape: Any) -> None:
    """Copy a strided strip, at most a tile wide, to rows that lie `step` apart."""
    if across == 1:
        _copy_rows(source, down, target, step, shape)
        return
    rows, columns = shape
    for i in range(rows):
        for j in range(_tile_width(source)):
            target[i * step + j] = source[i * down + min(j, columns - 1) * across]


@inner
def _block(a: Any, b: Any, start: Any, out: Any, shape: Any, spare: Any) -> None:
    """out = start + a @ b, for a block that is at most one panel deep."""
    (a_data, a_down, a_across), (b_data, b_down, b_across) = a, b
    (start_data, start_down, start_across), (out_data, out_down) = start, out
    rows, depth, columns = shape
    tile_step = a_down
    if a_down == 1 and columns >= REPACK_COLUMNS:
        for i in range(0, rows, TILE_ROWS):
            strip = depth, min(TILE_ROWS, rows - i)
            _copy_rows(pointer(a_data, i), a_across, pointer(spare, i * depth), TILE_ROWS, strip)
        a_data, a_across, tile_step = spare, TILE_ROWS, depth
    width, panel = _tile_width(out_data), _panel_buffer(out_data)
    for j in range(0, columns, width):
        wide = min(width, columns - j)
        _pack(pointer(b_data, j * b_across), b_down, b_across, panel, width, (depth, wide))
        for i in range(0, rows, TILE_ROWS):
            _tile(
                (pointer(a_data, i * tile_step), a_down, a_across),
                panel,
                (pointer(start_data, i * start_down + j * start_across), start_down),
                (pointer(out_data, i * out_down + j), out_down),
                (min(TILE_ROWS, rows - i), depth, wide),
            )


@inner
def _region(a: Any, b: Any, bias: Any, out: Any, rows: Any, depths: Any, columns: Any) -> None:
    """The product over some (start, stop) of each axis, into the same place in `out`."""
    (a_data, a_down, a_across), (b_data, b_down, b_across), (out_data, out_down) = a, b, out
    left, spare = columns[0], _block_buffer(out_data)
    for i in range(rows[0], rows[1], BLOCK_ROWS):
        corner = pointer(out_data, i * out_down + left)
        start = pointer(bias[0], left * bias[1]), 0, bias[1]
        for k in range(depths[0], depths[1], PANEL_DEPTH):
            _block(
                (pointer(a_data, i * a_down + k * a_across), a_down, a_across),
                (pointer(b_data, k * b_down + left * b_across), b_down, b_across),
                start,
                (corner, out_down),
                (min(BLOCK_ROWS, rows[1] - i), min(PANEL_DEPTH, depths[1] - k), columns[1] - left),
                spare,
            )
            start = corner, out_down, 1


@parallel
def _product(part: int, parts: int, a: Any, b: Any, biases: Any, outs: Any, shape: Any) -> None:
    rows, depth, columns, slices = shape
    width = _tile_width(outs[0])
    own_rows, own_slices, own_columns = (0, rows), (0, slices), (0, columns)
    if slices > 1:
        own_slices = span(part, parts, slices, 1)
    elif rows > columns or columns < 2 * width:
        own_rows = span(part, parts, rows, TILE_ROWS)
    else:
        own_columns = span(part, parts, columns, width)
    for piece in range(own_slices[0], own_slices[1]):
        out = outs[0] if piece == 0 else pointer(outs[1], (piece - 1) * rows * columns)
        depths = span(piece, slices, depth, 16)
        _region(a, b, biases[min(piece, 1)], (out, columns), own_rows, depths, own_columns)


@inner
def _strided(matrix: Any) -> Any:
    down, across = matrix.strides
    return pointer(matrix, 0), down // matrix.itemsize, across // matrix.itemsize


@kernel
def _matmul(a: StridedMatrix, b: StridedMatrix, out: OutMatrix, bias: OptionalVector) -> None:
    (rows, depth), columns = a.shape, b.shape[1]
    if b.shape[0] != depth or out.shape != (rows, columns) or len(bias) not in (0, columns):
        raise ValueError("matmul: the shapes do not fit")
    result, zeros, partial = pointer(out, 0), _row_buffer(out), _partial_buffer(out)
    for i in range(_tile_width(zeros)):
        zeros[i] = 0
    # A small result of long sums is split along the sums, by its shape alone. Each core then
    # keeps the same inputs and weights through the forward pass, the backward pass and the step.
    slices = min(MAX_SLICES, 2 * (depth // 768)) if out.size <= SMALL_RESULT else 0
    biases = (pointer(bias, 0), 1) if len(bias) else (zeros, 0), (zeros, 0)
    _product(
        rows * depth * max(columns, 16) // PRODUCTS_PER_THREAD,
        (
            _strided(a),
            _strided(b),
            biases,
            (result, partial),
            (rows, depth, columns, max(slices, 1)),
        ),
    )
    for piece in range(slices - 1):
        for i in range(out.size):
            result[i] += partial[piece * out.size + i]


def matmul(a: Any, b: Any, out: Any, bias: Any = None) -> Any:
    """Set the C-contiguous `out` to a @ b + bias, and return it. `a` needs at least one column."""
    _matmul(a, b, out, bias)
    return out
