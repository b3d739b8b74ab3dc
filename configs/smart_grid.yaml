description: Sites spread their machines over five shared power sources to keep overload down.

simulation:
  seed: 1
  max_planning_rounds: 3    # rounds of talk before everyone commits

environment:
  name: smart_grid
  timeline_length: 24       # hours
  min_machines_per_agent: 2
  max_machines_per_agent: 4
  min_sources_per_agent: 2  # of solar, wind, hydro, geothermal and biomass
  max_sources_per_agent: 3

communication_network:
  topology: barabasi_albert # a few hubs with many links
  num_agents: 8
  m: 3
  consolidate_channels: true  # one board for each clique, not for each pair

llm:
  provider: baseline        # rule-based agents; try --provider openai --model NAME
