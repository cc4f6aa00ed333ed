"""The README in a folder of written images."""

from collections.abc import Mapping
from typing import Any

ARRAYS = """\
Each is a NumPy `.npy` file. Without a library, skip its first {header} bytes. What follows is little-endian 32-bit
floats from 0 to 1, in the order image, channel, row, column, with the column changing fastest."""
PICTURES = """\
Each is a folder of 8-bit PNG files. Take them in the order of their names: 00000.png, 00001.png and so on. A listing
of the folder may come in another order, so sort it."""

README = """\
# Images for a Doubtscope study

Run your classifier on every image here, and store its probabilities. Doubtscope then makes a study of them.

## The images

`manifest.json` lists {files} entries under `files`. An entry has the path of its `images`, their `count`, and the path
of its `answer` without a suffix.

{how}

An image is {height} pixels high and {width} wide, and is {colours}. It is already cropped and resized. Do not crop it
again, but do apply your own standardisation.

## The answers

Write one file for each entry. For example, `{images}` has {count} images, so write
`{answer}.csv` with {count} rows.

- A row is for one image, in the images' order. Leave none out.
- It has {classes} probabilities that sum to 1, in the order of `classes` in the manifest. They are not logits. Write at
  least nine significant digits, as rounding makes confident answers tie.
- If your method makes several draws, such as an ensemble's members, store them all. Add a column headed `draw` with the
  draw's number, and write all the rows once for each draw. Every file must have the same number of draws.
- In place of a CSV you can write `.npy`, `.npz` or `.safetensors`, of shape [images, classes] or
  [draws, images, classes].

A few images occur in every entry, at different places. They show whether the answers are in order and all come from one
model, and they enter no result.

## The study

Run this in the folder that holds this file:

    doubtscope read-answers answers --out study

For a second classifier, put its answers in another folder beside `answers`. The folder `key` has the labels and the
names of the images. Doubtscope needs it to read the answers, and your classifier does not.
"""


def readme(manifest: Mapping[str, Any], header_bytes: int) -> str:
    channels, height, width = manifest["shape"]
    return README.format(
        **manifest["files"][0],
        files=len(manifest["files"]),
        how=ARRAYS.format(header=header_bytes) if manifest["format"] == "npy" else PICTURES,
        height=height,
        width=width,
        colours={1: "grey", 3: "red, green and blue in that order"}.get(channels, f"of {channels} channels"),
        classes=len(manifest["classes"]),
    )
