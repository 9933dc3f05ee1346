"""FTA against ReLU in image classification: section A.6 of Pan, Banman and White (2021)."""
