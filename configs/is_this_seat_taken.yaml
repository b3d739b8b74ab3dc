description: Eight passengers with private wishes sort themselves into the seats of a small plane.

simulation:
  seed: 1
  max_iterations: 6         # one move each in an iteration; it ends early once all have settled
  max_planning_rounds: 1

environment:
  name: is_this_seat_taken
  scenario_type: airplane   # or bus, cinema, wedding, taxi
  rows: 3
  # persona: diplomat       # for models: a preset, or levels such as {extraversion: 8}

communication_network:
  topology: complete
  num_agents: 8
  consolidate_channels: true  # one board for all; models can open private ones too

llm:
  provider: baseline        # rule-based agents; try --provider openai --model NAME
