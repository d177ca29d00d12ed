"""Runs `tokenmill pack` many times, each cut short at another point, and prints each exit status.

Usage: interrupt_pack.py kill|ctrl-c|full FOLDER POINT,POINT... ARGUMENT...
A point is the number of a rename or, for `full`, the size past which no file can grow. The output goes to FOLDER/POINT.
"""

import gc
import itertools
import os
import resource
import signal
import sys

# Imported once, for all the children.
import filelock  # noqa: F401
import pyarrow.parquet  # noqa: F401

import tokenmill.cli.app
import tokenmill.corpus.packing


def arrange(how, point):
    if how == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (point, point))
        return
    rename, renames = os.replace, itertools.count(1)

    def replace(source, target):
        if target.startswith(folder) and next(renames) == point:
            os.kill(os.getpid(), signal.SIGKILL if how == "kill" else signal.SIGINT)
        rename(source, target)

    os.replace = replace


how, folder, points, *arguments = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)
tokenmill.AutoTokenizer.from_pretrained(arguments[0])
gc.freeze()
for point in points.split(","):
    if not (child := os.fork()):
        arrange(how, int(point))
        sys.argv[1:] = ["pack", *arguments, "--out", os.path.join(folder, point)]
        tokenmill.cli.main()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
