"""Data that several studies use: a drifting random walk, and images in IDX files."""
