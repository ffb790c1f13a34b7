"""Tables of words.

A row has a `word`, its `count`, how many of those are `held_out`, and its tokens in each subject's column.
"""

import numpy as np
import pyarrow as pa

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.text.arrays import buffers, from_buffers

_SUMMED_COLUMNS = ("count", "held_out")


def sum_by_word(table: pa.Table) -> pa.Table:
    """Return one row for each word of a table. Its counts are summed; its tokens are the same in every row."""
    text, bounds = buffers(table["word"].combine_chunks())
    word_numbers = np.empty(len(table), np.int64)
    counter = WordCounter()
    counter.add(Words(padded(text), bounds, counts=np.zeros_like(word_numbers)), word_numbers)
    distinct = counter.words()
    row_of_word = np.empty(len(distinct.counts), np.int64)
    row_of_word[word_numbers] = np.arange(len(table))

    columns = {"word": from_buffers(distinct.text, distinct.bounds)}
    for name in table.drop_columns("word").column_names:
        values = table[name].to_numpy()
        if name in _SUMMED_COLUMNS:
            columns[name] = np.bincount(word_numbers, weights=values, minlength=len(row_of_word)).astype(values.dtype)
        else:
            columns[name] = values[row_of_word]
    return pa.table(columns)


def commonest_words(table: pa.Table, count: int) -> pa.ChunkedArray:
    """Return the words with the highest counts. Among equals, those that sort first are taken."""
    if len(table) > count:  # sorting as text is slow, so leave out those that cannot be among them
        counts = table["count"].to_numpy()
        table = table.filter(counts >= np.partition(counts, -count)[-count])
    in_order = table.sort_by([("count", "descending"), ("word", "ascending")])
    return in_order["word"][:count]
