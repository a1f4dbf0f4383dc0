"""What the `read` tool shows of each kind of file: lines of text, a notebook's cells or a PDF."""
