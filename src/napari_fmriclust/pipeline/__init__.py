"""The one path from a request to a map, which every front end calls."""
