"""The comparison of fixed bounds with bounds that set themselves."""
