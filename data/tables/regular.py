"""The fast way to read a text table: Arrow parses blocks of lines, on several cores."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from .spelling import NO_VALUE

BLOCK_BYTES = 2**20


def read_regular(
    file: io.BufferedReader,
    separator: str,
    decimal: str,
    types: Sequence[pa.DataType],
    estimate: int,
    rows: int | None,
) -> pd.DataFrame:
    """One row for each line of UTF-8. Raises ValueError if the lines are not such rows."""
    numeric = [position for position, kind in enumerate(types) if kind != pa.string()]
    worded = sorted(set(range(len(types))).difference(numeric))
    # Filled as the blocks come: joining them at the end needs the memory twice, and is slow.
    numbers, texts, end = np.empty((len(numeric), (rows or estimate) * 11 // 10)), [], 0
    for batch in _batches(file, separator, decimal, types):
        start, end = end, end + len(batch)
        if end > numbers.shape[1]:
            numbers = np.hstack([numbers, np.empty((len(numeric), end))])
        if numeric:
            numbers[:, start:end] = np.asarray(
                batch.select(numeric).to_tensor(null_to_nan=True, row_major=False)
            ).T
        texts.append(batch.select(worded))
        if rows and end >= rows:
            break
    words = [column.to_pandas() for column in pa.Table.from_batches(texts).columns]
    if any(column.str.contains('[\r\n]|^ +"').any() for column in words):
        raise ValueError("a quoted cell spans lines, or follows a space")
    columns = dict(zip([*numeric, *worded], [*numbers[:, :end], *words], strict=True))
    return pd.DataFrame(dict(sorted(columns.items())), copy=False)


def _batches(
    file: io.BufferedReader, separator: str, decimal: str, types: Sequence[pa.DataType]
) -> Iterator[pa.RecordBatch]:
    columns = {str(position): kind for position, kind in enumerate(types)}
    parse = partial(
        csv.read_csv,
        read_options=csv.ReadOptions(
            use_threads=False, block_size=2**30, column_names=list(columns)
        ),
        parse_options=csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        convert_options=csv.ConvertOptions(
            column_types=columns, null_values=NO_VALUE, decimal_point=decimal
        ),
    )
    running: deque[Future[pa.Table]] = deque()
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        while block := file.read(BLOCK_BYTES * (1 + len(types) // 500)) + file.readline():
            running.append(pool.submit(parse, pa.BufferReader(block)))
            if len(running) > 2 * pa.cpu_count():
                yield from running.popleft().result().to_batches()
        for future in running:
            yield from future.result().to_batches()
