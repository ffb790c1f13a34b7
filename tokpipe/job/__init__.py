"""A TOML job file: checked whole, and then run as calls to the verbs."""

from tokpipe.job.reading import load_job
from tokpipe.job.running import run_job
from tokpipe.job.sections import EXPORT, SECTIONS

__all__ = ["EXPORT", "SECTIONS", "load_job", "run_job"]
