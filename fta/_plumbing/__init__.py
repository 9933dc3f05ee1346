"""What every package of fuzzy-tiling needs, and that has nothing to do with arrays, tiles or steps."""
