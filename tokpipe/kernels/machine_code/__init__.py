"""The kernels' machine code: which variant a CPU runs, where it is kept, and how it is built and loaded.

There is a file of object code for each module of kernels and each variant. A wheel has them all. A file that is
missing or damaged, or whose source has been edited, is compiled on first use and cached.

Nothing here imports Numba. It runs in a process of its own (compiler/).
"""
