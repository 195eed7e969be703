"""How well search finds the right operations: measures and reports. `harness.evaluate` runs an evaluation."""
