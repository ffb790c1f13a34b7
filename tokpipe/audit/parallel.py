# SHIM
from tokpipe.audit.metrics.parallel import gini as gini
