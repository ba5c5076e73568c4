"""The output of cells and rankings: tables, figures and HTML pages."""
