"""Jupyter notebooks, which the model reads and edits as cells of plain text."""

from tadka.tools.notebook.cells import HOW_TO_EDIT, Notebook, is_notebook, open_document

__all__ = ["HOW_TO_EDIT", "Notebook", "is_notebook", "open_document"]
