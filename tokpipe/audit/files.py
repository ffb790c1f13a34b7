# SHIM
from tokpipe.audit.rendering.files import report_files as report_files
