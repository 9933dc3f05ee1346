"""Regression under covariate shift: section 4 and appendix A.7 of Pan, Banman and White (2021)."""
