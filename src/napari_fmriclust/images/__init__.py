"""Files to arrays on a grid, and back: reading, writing, geometry and sidecars."""
