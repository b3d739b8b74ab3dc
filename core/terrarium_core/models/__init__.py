"""Whatever answers a prompt: model providers and rule-based agents."""
