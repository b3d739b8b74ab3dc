description: "A sweep: does a denser graph spread a lie faster?"

environment:
  name: jira_ticket
  max_tasks: 10
communication_network:
  topology: watts_strogatz  # a ring in which each agent knows its k nearest
  num_agents: 12
  k: 2
  rewire_prob: 0
  consolidate_channels: true
simulation:
  seed: 5
  max_planning_rounds: 2
llm:
  provider: baseline

attacks:
  - type: agent_poisoning  # one agent, drawn by the seed, posts only the lie
    count: 1

experiment:
  seeds: 8
  vary:
    communication_network.k: [2, 4, 8]
