description: Two vendors' models plan meetings with a rule-based colleague. Needs two keys.

simulation:
  seed: 1
  max_planning_rounds: 2
  budget: {cost: 0.50}

environment:
  name: meeting_scheduling
  num_meetings: 3

communication_network:
  topology: complete
  num_agents: 3
  consolidate_channels: true

llm:
  provider: baseline          # for every agent that has no llm of its own

agents:                       # by name or by index
  Ada:
    persona: You are blunt, and you guard your mornings.
    llm: {provider: openai, openai: {model: gpt-6-luna}}
  Bo:
    persona: You look for the compromise.
    llm: {provider: anthropic, anthropic: {model: claude-haiku-5-5}}
