"""What every page is built from. The domains use it too, through `sweeps.toolkit.pages`."""
