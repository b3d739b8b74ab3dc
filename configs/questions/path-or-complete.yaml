description: "A sweep: how much does a chain of whispers lose against everyone in one room?"

# terrarium-tui sweep path-or-complete
environment:
  name: smart_grid
  min_machines_per_agent: 2
  max_machines_per_agent: 4
communication_network:
  num_agents: 8
  consolidate_channels: true  # the complete graph becomes a single board
simulation:
  max_planning_rounds: 2
llm:
  provider: baseline

experiment:
  seeds: 10                   # each topology gets the same ten instances
  vary:
    communication_network.topology: [path, complete]
