description: Hosted models share out a backlog under a cost budget. Needs a key.

simulation:
  seed: 1
  max_planning_rounds: 2
  budget: {cost: 0.50}        # dollars; the run stops here, and can be resumed with more

environment:
  name: jira_ticket
  max_tasks: 5

communication_network:
  topology: complete
  num_agents: 4
  consolidate_channels: true

llm:
  provider: openai            # --provider anthropic or gemini picks another block
  openai:                     # OPENAI_API_KEY, in the environment or in .env
    model: gpt-6-luna
    params: {max_tokens: 4096, reasoning_effort: low}
  anthropic:                  # ANTHROPIC_API_KEY
    model: claude-haiku-5-5
    params: {max_tokens: 4096}
  gemini:                     # GOOGLE_API_KEY or GEMINI_API_KEY
    model: gemini-3.8-flash
    params: {max_tokens: 4096, thinking_level: low}
