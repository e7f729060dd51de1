"""Starting a project from the files in a folder."""
