"""A report's files."""

import json

from tokpipe.audit.metrics.columns import Report
from tokpipe.audit.metrics.figures import Figures
from tokpipe.audit.rendering.page import render_page
from tokpipe.audit.rendering.tables import as_csv, as_frame, curve_frame, vocabulary_frame
from tokpipe.dataset.folder import REPORT_CURVE, REPORT_JSON, REPORT_PAGE, REPORT_TABLE, REPORT_VOCABULARY


def report_files(report: Report, figures: Figures) -> dict[str, bytes]:
    """Return the content of each file by its name. report.json comes last, as it says that the report is current."""
    texts = {
        REPORT_TABLE: as_csv(as_frame(report)),
        REPORT_CURVE: as_csv(curve_frame(report)),
        REPORT_VOCABULARY: as_csv(vocabulary_frame(figures.tokenizers)),
        REPORT_PAGE: render_page(report, figures),
        REPORT_JSON: json.dumps(report, indent=1, ensure_ascii=False) + "\n",
    }
    return {name: text.encode() for name, text in texts.items()}
