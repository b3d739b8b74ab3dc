"""Playing a scenario: boards, turns, protocols and the one dispatch path."""
