from tokpipe.audit.report import as_frame as as_frame
