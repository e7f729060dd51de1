"""The review stage: sheets, merging and the page, over a project."""
