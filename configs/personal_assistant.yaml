description: Guests choose outfits to match some friends and contrast with others.

simulation:
  seed: 1
  max_planning_rounds: 3    # rounds of talk before everyone commits

environment:
  name: personal_assistant
  min_outfits_per_agent: 4
  max_outfits_per_agent: 6
  density: 0.5              # the share of pairs with a wish; these links are not the boards

communication_network:
  topology: erdos_renyi     # each pair is linked with this probability
  num_agents: 8
  edge_prob: 0.6
  consolidate_channels: true  # one board for each clique, not for each pair

llm:
  provider: baseline        # rule-based agents; try --provider openai --model NAME
