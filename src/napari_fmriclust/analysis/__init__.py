"""Questions about a map: its quality, its number of clusters, and how it compares."""
