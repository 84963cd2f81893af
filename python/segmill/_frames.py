"""From data frames to Arrow. pandas goes in pieces, as a whole copy might not fit."""

from collections.abc import Iterator
from typing import Any

PIECE_ROWS = 1 << 15
# Past this, a real number may have been rounded from another whole one.
MOST_EXACT = 2**53


def spelling(value: object) -> str:
    """As Arrow's numbers are read, so that 7.0 is 7 whatever stands beside it."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < MOST_EXACT
    return str(value).removesuffix(".0") if is_whole else str(value)


def converted(column: Any) -> Any:
    import pandas
    import pyarrow
    from pandas.api.types import is_list_like

    if isinstance(column.dtype, pandas.PeriodDtype):
        column = column.array.to_timestamp()
    try:
        return pyarrow.array(column, from_pandas=True)
    except (pyarrow.ArrowException, OverflowError, TypeError):
        pass

    # Such as the ids 85123 and "85123A" in one column.
    def text(value: object) -> str | None:
        return None if pandas.isna(value) is True else spelling(value)

    if any(map(is_list_like, column)):
        lists = [[text(value) for value in (own if is_list_like(own) else [own])] for own in column]
        return pyarrow.array(lists, pyarrow.list_(pyarrow.string()))
    return pyarrow.array([text(own) for own in column], pyarrow.string())


def pieces(frame: Any) -> Iterator[Any]:
    import pyarrow

    for start in range(0, len(frame), PIECE_ROWS):
        piece = frame.iloc[start : start + PIECE_ROWS]
        named = [level for level, name in enumerate(piece.index.names) if name is not None and name not in piece]
        columns = [piece.index.get_level_values(level) for level in named] + [own for _, own in piece.items()]
        yield pyarrow.table([converted(own) for own in columns], names=[str(own.name) for own in columns])


def pieces_of_pivot(frame: Any) -> Iterator[Any]:
    import numpy
    import pyarrow

    if frame.index[-1] == frame.columns[-1] == "All":
        frame = frame.iloc[:-1, :-1]
    labels, step = converted(frame.columns), max(1, 8 * PIECE_ROWS // len(frame.columns))
    names = [str(frame.index.name), str(frame.columns.name), "count"]
    for start in range(0, len(frame), step):
        piece = frame.iloc[start : start + step]
        counts = piece.to_numpy(numpy.float64, na_value=0)
        rows, columns = counts.nonzero()
        yield pyarrow.table([converted(piece.index).take(rows), labels.take(columns), counts[rows, columns]], names)


def names_with_count(names: list[str], kinds: list[Any]) -> list[str]:
    """What a grouping calls its counts, which come last, is no usual name for them."""
    if len(names) < 3 or "count" in names:
        return names
    if names[-1] == "size":
        raise ValueError('the column "size" may be the counts or something else; call it "count", or drop it')
    is_of_polars = names[-1] == "len" and str(kinds[-1]).lower() == "uint32"
    is_count = is_of_polars or (names[-1] == "0" and not names[-2].isdigit())
    return [*names[:-1], "count"] if is_count else names


def pieces_of_pandas(log: Any, is_count_named: bool) -> Iterator[Any]:
    """A data frame or a series, also as `groupby` and `crosstab` leave them."""
    from pandas.api.types import is_numeric_dtype

    if log.ndim == 1:
        is_counts = log.index.nlevels >= 2 and is_numeric_dtype(log)
        log = log.to_frame("count") if is_counts and not is_count_named else log.to_frame()
        if is_counts and not any(log.index.names):
            log = log.rename_axis(["user", "item", *log.index.names[2:]])
    elif log.columns.nlevels == 2 and len(log.columns.unique(0)) == 1:
        log = log.droplevel(0, axis=1)
    if log.index.name and log.columns.name and not log.empty and all(map(is_numeric_dtype, log.dtypes)):
        return pieces_of_pivot(log)
    if is_count_named:
        return pieces(log)
    return (own.rename_columns(names_with_count(own.column_names, own.schema.types)) for own in pieces(log))


def of_polars(log: Any, is_count_named: bool) -> Any:
    import polars

    # Polars hands a column of the type Null over in a form that Arrow refuses.
    log = log.cast({name: polars.String for name, kind in log.schema.items() if kind == polars.Null})
    return log if is_count_named else log.rename(dict(zip(log.columns, names_with_count(log.columns, log.dtypes))))
