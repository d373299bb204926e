"""Where the items are: on a grid, on a mesh, or on both; and in which space."""
