"""Labelled photos for the bib detector."""

from PIL import Image


def write_photo(folder, name, labels=None):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (80, 40), "grey").save(path)
    if labels is not None:
        text = folder / name.replace("images", "labels").replace(".jpg", ".txt")
        text.parent.mkdir(parents=True, exist_ok=True)
        text.write_text(labels)
