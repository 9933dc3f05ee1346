"""The search for one FTA setting to recommend, and the check of `Diagnosis.verdict` against runs."""
