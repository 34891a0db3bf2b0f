"""report.html: one self-contained page, drawn from quality.json's contents alone."""

from genofill.report.page import THEME_FILE, write_report
from genofill.report.verdict import judge

__all__ = ["THEME_FILE", "judge", "write_report"]
