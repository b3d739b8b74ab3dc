description: Six engineers auction off a backlog over four boards. Paced for watching; needs no key.

simulation:
  seed: 3
  max_planning_rounds: 2
  pace: 0.8                 # seconds between turns

environment:
  name: jira_ticket
  max_tasks: 10

communication_network:
  topology: custom
  edges: [[Ada, Bo], [Ada, Cleo], [Bo, Cleo], [Cleo, Dev], [Dev, Eli], [Dev, Fay], [Eli, Fay], [Bo, Eli]]
  consolidate_channels: true

llm:
  provider: baseline
