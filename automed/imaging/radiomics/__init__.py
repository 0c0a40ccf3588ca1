"""Feature families for a 2D lesion, and the three sets that are built from them."""
