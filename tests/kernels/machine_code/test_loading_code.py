"""Loading machine code in a process that has other threads."""

import sys

from machine_code_support import COUNT_CHARACTERS
from support import call

FORK_WHILE_A_THREAD_LINKS = f"""
import os, signal, threading, time
import llvmlite.binding as llvm

is_in_llvm = threading.Event()

def linger():
    if threading.current_thread() is not threading.main_thread() and not is_in_llvm.is_set():
        is_in_llvm.set()
        time.sleep(0.3)

llvm.ffi.register_lock_callback(linger, lambda: None)
threading.Thread(target=exec, args=({COUNT_CHARACTERS!r}, dict(print=lambda count: None))).start()
is_in_llvm.wait()
if os.fork():
    os.wait()
else:
    signal.alarm(30)
    exec({COUNT_CHARACTERS!r})
"""


def test_a_process_that_is_forked_while_a_thread_links_can_link_too():
    assert call(sys.executable, "-c", FORK_WHILE_A_THREAD_LINKS).stdout == "5\n"
