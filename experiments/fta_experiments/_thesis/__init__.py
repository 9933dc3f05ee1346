"""The problems and experiments of Tian (2018)."""
