"""A TOML job file: checked whole, and then run as calls to the verbs."""

from tokpipe.job.reading import EXPORT, SECTIONS, load_job
from tokpipe.job.running import run_job

__all__ = ["EXPORT", "SECTIONS", "load_job", "run_job"]
