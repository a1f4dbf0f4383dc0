"""A page of a notebook's cells, with the images that they drew."""

import base64
from contextlib import suppress

from tadka.kernel.seams.tool import ToolOutput
from tadka.tools.notebook import HOW_TO_EDIT, Notebook
from tadka.tools.reading.lines import Page
from tadka.tools.reading.room import most_images
from tadka_protocol.media import image_type
from tadka_protocol.messages import Image


def notebook_output(notebook: Notebook, page: Page, room: int) -> ToolOutput:
    """Add the images and the advice that go with a page of a notebook's view."""
    images: dict[int, Image] = {}
    notes = [HOW_TO_EDIT]
    for line, encoded in notebook.images.items():
        if line not in page.numbers:
            continue
        if len(images) == most_images(room):
            notes.append(f"[To see the later images, read with offset={line}.]")
            break
        with suppress(ValueError):  # It is not base64, so its line alone stands for it.
            if media_type := image_type(data := base64.b64decode(encoded)):
                images[line] = Image(media_type=media_type, data=base64.b64encode(data).decode())
    if images:
        notes.insert(1, f"[The images that follow are of lines {', '.join(map(str, images))}.]")
    return ToolOutput("\n".join([page.text, *notes]), images=(*images.values(),), is_page=True)
