description: Engineers auction off a backlog, each knowing only their own costs.

simulation:
  seed: 1
  max_planning_rounds: 3    # rounds of talk before everyone takes a task

environment:
  name: jira_ticket
  max_tasks: 10             # five tasks to an issue
  availability_range: [4, 10]
  tasks_done_bonus: 20      # paid once for each task that is taken
  priority_bonus: 20        # and this, times 0.25 (low) up to 1 (critical)
  violation_penalty: 20     # lost for each surplus engineer on a task

communication_network:
  topology: watts_strogatz  # a ring with a few shortcuts
  num_agents: 8
  k: 4
  rewire_prob: 0.2
  consolidate_channels: true  # one board for each clique, not for each pair

llm:
  provider: baseline        # rule-based agents; try --provider openai --model NAME
