"""The sliding-step updates. Each is `w + rule(a, q) * error * direction`; the rules are in `fta.step_rules`."""
