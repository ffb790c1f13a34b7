"""What a kernel's entry point takes, and what it refuses before any machine code reads an array."""

import pickle
import sys
import threading

import numpy as np
import pytest

from tokpipe.kernels.count.ids import Cells, LabelledRanges, count_ids
from tokpipe.kernels.parquet.pages import number_as_met
from tokpipe.kernels.parse.framing import count_byte, frame_lines, make_frames
from tokpipe.kernels.simd import at

TEXT = np.frombuffer(b"ab\nc\n", np.uint8)


@pytest.mark.parametrize(
    "data",
    [TEXT.astype(np.int8), TEXT.astype(np.uint16), TEXT.astype(bool), TEXT[::2], TEXT.reshape(1, -1), [1], None],
    ids=["signed", "wider", "bool", "strided", "rows", "list", "None"],
)
def test_an_array_of_another_type_is_refused_by_name(data):
    with pytest.raises(TypeError, match="count_byte, data must be a contiguous 1-dimensional array of uint8"):
        count_byte(data, 10)


@pytest.mark.parametrize("dtype", [np.int32, np.uint64, np.float64, ">i8", object, "datetime64[s]"])
def test_a_member_of_a_named_tuple_is_checked_too(dtype):
    frames = make_frames(4)._replace(ends=np.zeros(4, dtype))
    with pytest.raises(TypeError, match=r"frames\.ends must be a contiguous 1-dimensional array of int64"):
        frame_lines(TEXT, True, frames)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((TEXT,), "expected data, byte"),
        ((TEXT, 10, 10), "expected data, byte"),
        ((TEXT, 1.5), "byte must be an integer"),
        ((TEXT, 1 << 63), "byte must be an integer of 64 bits"),
    ],
)
def test_wrong_arguments_are_refused(arguments, problem):
    with pytest.raises(TypeError, match=problem):
        count_byte(*arguments)


def test_a_kernel_is_compiled_only_for_the_dtypes_that_it_names():
    with pytest.raises(TypeError, match="not for int32"):
        count_ids(np.zeros(0, np.int32), *[None] * 5)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_each_dtype_has_its_own_code(dtype):
    distinct = np.zeros(4, np.uint32)
    numbers = np.zeros(3, np.uint16)
    assert number_as_met(np.array([7, 2, 7], dtype), np.full(8, -1, np.int32), distinct, numbers) == 2
    assert (distinct[:2].tolist(), numbers.tolist()) == ([7, 2], [0, 1, 0])


def test_every_spelling_of_a_type_is_taken():
    ends = [
        np.zeros(2, np.longlong),
        np.zeros(2, np.dtype(np.int64).newbyteorder("<")),
        pickle.loads(pickle.dumps(np.zeros(2, np.int64))),
        np.zeros(17, np.uint8)[1:].view(np.int64),  # not aligned
    ]
    for array in ends:
        assert frame_lines(TEXT, np.True_, make_frames(2)._replace(ends=array)) == (2, 5, 2)
        assert array.tolist() == [2, 4]
    assert count_byte(TEXT, np.uint8(10)) == 2
    assert count_byte(TEXT[:0], -1) == 0


def test_a_call_keeps_no_reference():
    frames = make_frames(2)
    wrong = frames._replace(marks=frames.ends)
    before = sys.getrefcount(frames.ends)
    frame_lines(TEXT, True, frames)
    with pytest.raises(TypeError):
        frame_lines(TEXT, True, wrong)
    after = sys.getrefcount(frames.ends)
    assert after == before


def test_python_runs_while_a_kernel_does():
    """Another thread sees a count that only a kernel in the midst of its work can have left."""
    ids = np.zeros(1 << 22, np.uint16)
    documents = 100
    counts = np.zeros(2, np.uint32)
    zeros = np.zeros(documents, np.int64)
    ranges = LabelledRanges(zeros, zeros + len(ids), bounds=np.array([0, documents]))
    cells = Cells(np.zeros(3, np.int32), np.zeros(3, np.int64))
    thread = threading.Thread(target=count_ids, args=(ids, ranges, zeros + 1, counts, cells, np.zeros(1, np.int64)))
    thread.start()
    seen = set()
    while thread.is_alive():
        seen.add(int(counts[0]))
    assert seen - {0, documents * len(ids)}


def test_python_cannot_call_an_intrinsic():
    with pytest.raises(TypeError, match="at is an intrinsic"):
        at(TEXT, 0)
