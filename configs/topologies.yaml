description: "A sweep: does a denser graph help a team share out its tickets?"

# Run it with `terrarium-tui sweep topologies`. Rule-based agents play, so it needs no key.
environment:
  name: jira_ticket
  max_tasks: 8
communication_network:
  num_agents: 6
simulation:
  max_planning_rounds: 2
llm:
  provider: baseline

experiment:
  seeds: 10 # Seeds 1 to 10. Every condition gets the same ones, so differences are paired.
  vary: # Any config path, with the values to try. Several paths are crossed.
    communication_network.topology: [path, star, complete]
    communication_network.num_agents: [4, 6]
