"""A finished map: its scores, tables, pictures and files."""
