description: Two hospitals book patients step by step while a provisioner keeps them in stock.

simulation:
  seed: 1
  max_iterations: 5         # a department can book a step only once the one before it is booked
  max_planning_rounds: 1    # rounds of talk in each iteration

environment:
  name: hospital
  num_patients: 12
  hospital_names: [North, South]  # four departments each, and one provisioner: nine agents

communication_network:
  topology: watts_strogatz  # a ring with a few shortcuts
  k: 4
  rewire_prob: 0.2
  consolidate_channels: true  # one board for each clique, not for each pair

llm:
  provider: baseline        # rule-based agents; try --provider openai --model NAME
