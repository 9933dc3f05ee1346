"""The studies, each named for its command: `fta-reproduce where-fta-helps` runs where_fta_helps/."""
