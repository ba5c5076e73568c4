"""The page of a report, and the BibTeX entries."""
