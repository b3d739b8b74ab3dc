"""What the coordination worlds share: choices, rule-based talk, the solver and drawing."""
