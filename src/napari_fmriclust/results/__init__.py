"""A finished map, its record and its files."""
