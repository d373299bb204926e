"""Files to arrays with a geometry, and back: images, tables, BIDS names and atomic writes."""
