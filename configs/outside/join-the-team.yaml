description: Play one of four engineers, yourself or with your own agent, beside three built-in ones.

# Yourself:    terrarium-tui run outside/join-the-team --watch, then take the seat
# Your agent:  terrarium-tui serve outside/join-the-team (add --stdio for an MCP client)

simulation:
  seed: 3
  max_planning_rounds: 2

environment:
  name: jira_ticket
  max_tasks: 5

communication_network:
  topology: complete
  num_agents: 4
  consolidate_channels: true  # everyone shares one board

llm:
  provider: baseline          # the teammates; try --provider openai --model NAME
  outside:
    timeout: 600              # seconds for each move, after which the turn is lost
    join_timeout: 60          # if nobody has come by then, the others play on alone

agents:
  0:
    llm: {provider: outside}
