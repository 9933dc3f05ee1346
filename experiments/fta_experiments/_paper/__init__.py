"""The experiments of Pan, Banman and White (2021)."""
