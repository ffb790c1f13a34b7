# SHIM
from tokpipe.audit.rendering.display import *  # noqa: F403
