"""A table or a caption as LaTeX, Markdown, CSV or text on the terminal."""
