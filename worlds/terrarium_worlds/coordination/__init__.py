"""What the five coordination worlds share: choices, rule-based talk, the solver and drawing."""
