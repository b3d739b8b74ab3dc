description: "A sweep: how many rounds of talk does an auction on a ring need?"

# terrarium-tui sweep how-many-rounds
environment:
  name: jira_ticket
  max_tasks: 10
communication_network:
  topology: watts_strogatz    # with no rewiring, a plain ring
  num_agents: 8
  k: 2
  rewire_prob: 0
llm:
  provider: baseline

experiment:
  seeds: 10
  vary:
    simulation.max_planning_rounds: [0, 1, 2, 4, 8]
