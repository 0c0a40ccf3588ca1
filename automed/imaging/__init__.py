"""From images to feature tables: readers, feature sets, public cohorts and extraction."""
