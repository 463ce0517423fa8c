"""Formulas over a set of particles, which compile to vector instructions.

    x = row(sets, state, action)
    write(x, x + rate * (target - x))
    gain = total(maximum(x - best, 0))

As in NumPy, an operation applies to each member. But a formula creates no array: it is worked out,
24 lanes at a time, when it is written or summed. Numba does not vectorise loops as short as 20.
Each operation rounds as its scalar form does, and sums have a fixed order, so results are alike on
every processor.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

_WIDTH = 8  # of a register
LANES = 3 * _WIDTH
_CACHE_LINE = 64

Row = Any
"""One set, or a formula of sets of one size, in compiled code."""


class Sets(NamedTuple):
    """Sets of `size` numbers along the last axis, padded so that lanes are read and written whole.

    What the padding holds is never seen.
    """

    padded: NDArray[Any]
    size: int

    @property
    def values(self) -> NDArray[Any]:
        """The sets without their padding, for plain Python."""
        return self.padded[..., : self.size]


class _OneBlock(Sets):
    """Sets that fit the lanes need no loop."""


class _OneNumber(Sets):
    """Sets of one need no lanes."""


def padded_size(size: int) -> int:
    return 1 if size == 1 else -(-size // LANES) * LANES


def new_sets(*shape: int, dtype: DTypeLike = np.float64) -> Sets:
    """Sets of zeros. The last number of `shape` is their size."""
    *outer, size = shape
    width = padded_size(size)
    n_bytes = math.prod(outer) * width * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    aligned = room[-room.ctypes.data % _CACHE_LINE :][:n_bytes]
    kind = {1: _OneNumber, LANES: _OneBlock}.get(width, Sets)
    return kind(aligned.view(dtype).reshape(*outer, width), size)


class _Formula(types.Type):
    """`operation` of `operands`. A row has no operation, and an array as its one operand."""

    def __init__(self, operation: str, operands: Sequence[Any], width: int | None) -> None:
        self.operation, self.width = operation, width  # no width: any number of blocks
        self.operands = types.Tuple(tuple(map(types.unliteral, operands)))
        super().__init__(f"{operation}{width}({', '.join(map(str, self.operands))})")


@register_model(_Formula)
def _model(manager: Any, formula: _Formula) -> Any:
    return models.PrimitiveModel(manager, formula, manager[formula.operands].get_value_type())


_INT32, _INT64, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()


def _shuffle(builder: Any, vector: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(list(order)))


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": ir.IRBuilder.fadd,
    "sub": ir.IRBuilder.fsub,
    "mul": ir.IRBuilder.fmul,
    "gt": lambda builder, a, b: builder.fcmp_ordered(">", a, b),
    "ge": lambda builder, a, b: builder.fcmp_ordered(">=", a, b),
    "minimum": _choose("<"),
    "maximum": _choose(">"),
    "where": ir.IRBuilder.select,
}


def _array_of(context: Any, builder: Any, kind: _Formula, value: Any) -> Any:
    """The first array in a formula, which gives its size."""
    while kind.operation != "row":
        first = [isinstance(operand, _Formula) for operand in kind.operands].index(True)
        kind, value = kind.operands[first], builder.extract_value(value, first)
    return context.make_array(kind.operands[0])(context, builder, builder.extract_value(value, 0))


class _Block:
    """Generates the code for the lanes from `start` on, as a list of registers."""

    def __init__(self, context: Any, builder: Any, start: Any, lanes: int) -> None:
        self.context, self.builder, self.start = context, builder, start
        self.width = min(lanes, _WIDTH)
        self.offsets = range(0, lanes, self.width)

    def vector(self, element: Any) -> Any:
        return ir.VectorType(element, self.width)

    def broadcast(self, number: Any) -> Any:
        first = self.builder.insert_element(self.vector(number.type)(None), number, _INT32(0))
        return _shuffle(self.builder, first, [0] * self.width)

    def counting(self, element: Any) -> list[Any]:
        return [self.vector(element)(list(range(i, i + self.width))) for i in self.offsets]

    def below(self, size: Any) -> list[Any]:
        """Which lanes are not padding."""
        left = self.broadcast(self.builder.sub(size, self.start))
        return [self.builder.icmp_signed("<", lane, left) for lane in self.counting(_INT64)]

    def addresses(self, kind: _Formula, value: Any) -> list[Any]:
        builder = self.builder
        data = builder.gep(_array_of(self.context, builder, kind, value).data, [self.start])
        pointer = self.vector(self.context.get_data_type(kind.operands[0].dtype)).as_pointer()
        return [builder.bitcast(builder.gep(data, [_INT64(i)]), pointer) for i in self.offsets]

    def convert(self, register: Any, element: Any = _DOUBLE) -> Any:
        """Numbers are floats, or counts from 0 up. Conditions stay as they are."""
        builder, given = self.builder, register.type.element
        if given in (element, ir.IntType(1)):
            return register
        if element == _DOUBLE:  # by way of 32 bits, which every processor converts at once
            return builder.sitofp(builder.zext(register, self.vector(_INT32)), self.vector(element))
        if given == _DOUBLE:
            register = builder.fptosi(register, self.vector(_INT32))
        return builder.trunc(register, self.vector(element))

    def store(self, kind: _Formula, value: Any, registers: list[Any]) -> None:
        element = self.context.get_data_type(kind.operands[0].dtype)
        for address, register in zip(self.addresses(kind, value), registers, strict=True):
            self.builder.store(self.convert(register, element), address, align=1)

    def evaluate(self, kind: Any, value: Any) -> list[Any]:
        builder = self.builder
        if not isinstance(kind, _Formula):
            number = self.context.cast(builder, value, kind, types.float64)
            return [self.broadcast(number)] * len(self.offsets)
        if kind.operation == "row":
            return [builder.load(address, align=1) for address in self.addresses(kind, value)]
        if kind.operation == "indices":
            start = self.broadcast(builder.sitofp(self.start, _DOUBLE))
            return [builder.fadd(start, lane) for lane in self.counting(_DOUBLE)]
        operands = list(zip(kind.operands, cgutils.unpack_tuple(builder, value), strict=True))
        if kind.operation == "rank":
            return self.rank(self.evaluate(*operands[0]), *operands[1])
        columns = [map(self.convert, self.evaluate(*operand)) for operand in operands]
        return [_OPERATIONS[kind.operation](builder, *each) for each in zip(*columns, strict=True)]

    def rank(self, points: list[Any], kind: Any, value: Any) -> list[Any]:
        builder, integers = self.builder, self.vector(_INT64)
        others = self.context.make_array(kind)(self.context, builder, value)
        # From 2⁵² on, adding 1 to a float's bits adds 1 to its value, in a quarter of the time.
        base = self.broadcast(_DOUBLE(2.0**52))
        counts = [
            cgutils.alloca_once_value(builder, builder.bitcast(base, integers)) for _ in points
        ]
        with cgutils.for_range(builder, others.nitems) as loop:
            other = self.broadcast(builder.load(builder.gep(others.data, [loop.index])))
            for point, count in zip(points, counts, strict=True):
                ones = builder.zext(builder.fcmp_ordered("<=", other, point), integers)
                builder.store(builder.add(builder.load(count), ones), count)
        return [builder.fsub(builder.bitcast(builder.load(n), base.type), base) for n in counts]

    def across(self, operation: Callable[..., Any], registers: list[Any]) -> Any:
        """Combine all lanes, always in the same order."""
        vector = reduce(lambda a, b: operation(self.builder, a, b), registers)
        for distance in (4, 2, 1) if self.width > 1 else ():
            partners = _shuffle(self.builder, vector, [lane ^ distance for lane in range(_WIDTH)])
            vector = operation(self.builder, vector, partners)
        return self.builder.extract_element(vector, _INT32(0))


def _each_block(
    context: Any, builder: Any, kind: _Formula, value: Any, body: Callable[[_Block, Any], None]
) -> None:
    size = _array_of(context, builder, kind, value).nitems
    if kind.width:
        body(_Block(context, builder, _INT64(0), kind.width), size)
    else:
        with cgutils.for_range_slice(builder, _INT64(0), size, _INT64(LANES)) as (start, _):
            body(_Block(context, builder, start, LANES), size)


def _row_type(dtype: Any, width: int | None) -> _Formula:
    return _Formula("row", [types.Array(dtype, 1, "C")], width)


def _new_row(context: Any, builder: Any, kind: _Formula, data: Any, size: Any) -> Any:
    array = context.make_array(kind.operands[0])(context, builder)
    step = _INT64(kind.operands[0].dtype.bitwidth // 8)
    size = _INT64(1) if kind.width == 1 else size
    context.populate_array(
        array, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None
    )
    return context.make_tuple(builder, kind.operands, [array._getvalue()])


@intrinsic
def row(_: Any, sets: Any, *index: Any) -> Any:
    """The set at `index`, which has a number from 0 up for each axis but the last."""
    array, width = sets[0], {_OneNumber: 1, _OneBlock: LANES}.get(sets.instance_class)
    kind, index = _row_type(array.dtype, width), tuple(map(types.unliteral, index))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        padded, size = cgutils.unpack_tuple(builder, values[0])
        padded = context.make_array(array)(context, builder, padded)
        *outer, stride = cgutils.unpack_tuple(builder, padded.shape)
        place = _INT64(0)
        for axis, (length, given) in enumerate(zip(outer, index, strict=True)):
            i = context.cast(builder, builder.extract_value(values[1], axis), given, types.int64)
            place = builder.add(builder.mul(place, length), i)
        place = builder.mul(place, _INT64(width) if width else stride)
        return _new_row(context, builder, kind, builder.gep(padded.data, [place]), size)

    return kind(sets, types.StarArgTuple.from_types(index)), generate


@intrinsic
def window(_: Any, array: Any, start: Any, like: Any) -> Any:
    """`array[start:]` as a row of the size of `like`. The array must reach past the padding."""
    kind = _row_type(array.dtype, like.width)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        size = _array_of(context, builder, like, values[2]).nitems
        fetch = ir.FunctionType(ir.VoidType(), [data.type, _INT32, _INT32, _INT32])
        fetch = cgutils.get_or_insert_function(builder.module, fetch, "llvm.prefetch.p0")
        for ahead in range(LANES, 2 * LANES, _WIDTH):  # the next window, for the next call
            builder.call(
                fetch, [builder.gep(data, [_INT64(ahead)]), _INT32(0), _INT32(3), _INT32(1)]
            )
        return _new_row(context, builder, kind, data, size)

    return kind(array, types.int64, like), generate


@intrinsic
def block_of(_: Any, whole: Any, start: Any) -> Any:
    """The `LANES` members of a row from `start`, a multiple of that, or as many as are left."""
    kind = _row_type(whole.operands[0].dtype, whole.width or LANES)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array = _array_of(context, builder, whole, values[0])
        left, most = builder.sub(array.nitems, values[1]), _INT64(LANES)
        size = builder.select(builder.icmp_signed("<", left, most), left, most)
        return _new_row(context, builder, kind, builder.gep(array.data, [values[1]]), size)

    return kind(whole, types.int64), generate


@intrinsic
def fits_lanes(_: Any, formula: Any) -> Any:
    """Whether a row is a single block. The compiler knows, and drops the code for other cases."""
    fits = formula.width is not None
    return types.boolean(formula), lambda *_: cgutils.true_bit if fits else cgutils.false_bit


@intrinsic
def numbers(_: Any, of: Any) -> Any:
    """A row as an array, for reading or writing one member at a time."""
    return of.operands[0](of), lambda _, builder, __, values: builder.extract_value(values[0], 0)


@intrinsic
def write(_: Any, destination: Any, formula: Any) -> Any:
    """Set each member of a row to that of `formula`, which may read the row or be one number."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        def body(block: _Block, size: Any) -> None:
            block.store(destination, values[0], block.evaluate(formula, values[1]))

        _each_block(context, builder, destination, values[0], body)

    return types.void(destination, formula), generate


def _reduction(name: str, neutral: float) -> Any:
    operation = _OPERATIONS[name]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, result = signature.args[0], cgutils.alloca_once_value(builder, _DOUBLE(neutral))

        def body(block: _Block, size: Any) -> None:
            nothing = block.broadcast(_DOUBLE(neutral))
            lanes = zip(block.below(size), block.evaluate(kind, values[0]), strict=True)
            seen = [builder.select(real, block.convert(x), nothing) for real, x in lanes]
            found = block.across(operation, seen)
            so_far = found if kind.width else operation(builder, builder.load(result), found)
            builder.store(so_far, result)

        _each_block(context, builder, kind, values[0], body)
        return builder.load(result)

    return intrinsic(lambda _, formula: (types.float64(formula), generate))


total = _reduction("add", 0.0)
smallest = _reduction("minimum", math.inf)
largest = _reduction("maximum", -math.inf)


@intrinsic
def count(_: Any, condition: Any) -> Any:
    """For how many members a comparison holds."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result = cgutils.alloca_once_value(builder, _INT64(0))

        def body(block: _Block, size: Any) -> None:
            for pair in zip(block.below(size), block.evaluate(condition, values[0]), strict=True):
                bits = builder.bitcast(builder.and_(*pair), ir.IntType(block.width))
                found = builder.ctpop(builder.zext(bits, _INT64))
                builder.store(builder.add(builder.load(result), found), result)

        _each_block(context, builder, condition, values[0], body)
        return builder.load(result)

    return types.int64(condition), generate


def _formula_type(operation: str, *operands: Any) -> _Formula | None:
    widths = {operand.width for operand in operands if isinstance(operand, _Formula)}
    return _Formula(operation, operands, *widths) if len(widths) == 1 else None


def _keep_operands(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.make_tuple(builder, signature.return_type.operands, values)


def _deferred(operation: str, *operands: Any) -> Any:
    formula = _formula_type(operation, *operands)
    return formula and (formula(*formula.operands), _keep_operands)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """a where a > b, otherwise b."""
    return _deferred("maximum", a, b)


@intrinsic
def where(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    return _deferred("where", condition, then, otherwise)


@intrinsic
def indices(_: Any, of: Any) -> Any:
    """0, 1, 2, …, one for each member."""
    return _deferred("indices", of)


@intrinsic
def rank(_: Any, points: Any, among: Any) -> Any:
    """For each of `points`, how many numbers of the array `among` are at most that."""
    return _deferred("rank", points, among)


def _define(symbol: Any) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _formula_type(symbol.__name__, a, b))
    for operands in ((_Formula, _Formula), (_Formula, types.Number), (types.Number, _Formula)):
        lower_builtin(symbol, *operands)(_keep_operands)


for _symbol in (operator.add, operator.sub, operator.mul, operator.gt, operator.ge):
    _define(_symbol)
