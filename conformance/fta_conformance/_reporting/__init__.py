"""The results of a run as text and JSON (report.py), and as a web page (page.py)."""
