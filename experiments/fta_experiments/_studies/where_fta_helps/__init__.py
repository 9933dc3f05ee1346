"""The study `where-fta-helps`: FTA against LayerNorm and ReLU with as many parameters, tuned alike."""
