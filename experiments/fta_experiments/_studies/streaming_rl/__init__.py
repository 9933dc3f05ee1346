"""Q(λ) with no replay and no target network: FTA and ReLU under four updates."""
