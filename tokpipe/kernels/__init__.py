"""Numba kernels: arrays in, arrays out.

Python calls the functions marked `@kernel`, and only kernels call those marked `@inline` or `@stage` (decorators.py).
None can allocate, so plain Python functions beside them, mostly named `make_...`, build the arrays that they work in.

Numba compiles them when the package is built (compiler/), for the types in their annotations (arrays.py). A run only
loads the result (machine_code/).

Habits that all the kernels share:

- `at(array, i)` and `put(array, i, value)` are `array[i]` without Numba's test for a negative index (simd.py).
- Text is read a vector of 64 bytes at a time, into a mask with a bit for each byte, the first byte lowest.
- A range runs from `start` up to `end`, or from `first` up to `past`. `i` is a place in the text, and `written` is how
  much of an output is filled.
- A branch that the CPU cannot predict is slow. So hot loops join conditions with `&` and `|`, and keep a value by
  always storing it and then adding the condition to a count: `put(kept, count, value)`, then `count += is_wanted`.
"""
