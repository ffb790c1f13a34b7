"""The compiler, from the kernels' Python to object code. It is the only user of Numba, and a process of its own.

1. Numba turns a module's kernels into LLVM's language, for no CPU in particular (frontend.py).
2. Each kernel gets an entry point that takes Python objects (entry.py).
3. LLVM optimizes the result for each variant, and writes an object file (backend.py).
"""
