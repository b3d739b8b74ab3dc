description: Two hospitals start with empty shelves, so every booking depends on the provisioner.

simulation:
  seed: 1
  max_iterations: 5
  max_planning_rounds: 2    # the provisioner hears where patients go, and then sends the stock

environment:
  name: hospital
  num_patients: 12
  hospital_names: [North, South]
  starting_stock: 0         # the share of the usual stock that each hospital starts with

communication_network:
  topology: complete
  consolidate_channels: true

llm:
  provider: baseline        # rule-based agents; try --provider openai --model NAME
