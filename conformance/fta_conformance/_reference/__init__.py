"""What the right answers are, in `fractions` and `decimal`. Nothing here shares code with the library."""
