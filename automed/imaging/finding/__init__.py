"""From a folder of scans and masks, as a hospital exports it, to a manifest."""
