description: An Agents SDK program on every bundled office task, three times.
llm:
  provider: program
  program:
    command: [python, with_agents_sdk.py]
    upstream: openai
  openai: {model: gpt-6-luna}  # judges what its messages mean; the agent chooses its own model
experiment:
  repeats: 3
  max_concurrent_runs: 8
  vary:
    task: office/*
