description: "A sweep: what are the posts worth? The same agents with and without them."

# terrarium-tui sweep does-talk-help --set environment.name=smart_grid tries another world.
environment:
  name: meeting_scheduling
communication_network:
  topology: erdos_renyi
  num_agents: 8
  edge_prob: 0.6
  consolidate_channels: true
simulation:
  max_planning_rounds: 3

experiment:
  seeds: 10
  vary:
    # silent is baseline without its posts; random picks any legal move.
    llm.provider: [baseline, silent, random]
