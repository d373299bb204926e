"""The clustering widgets, the views, the study's browser and the sample."""
