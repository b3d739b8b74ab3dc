description: Starts vLLM on this machine's GPU, plays eight agents, and stops it again.

simulation:
  seed: 1
  max_planning_rounds: 3

environment:
  name: jira_ticket
  max_tasks: 10

communication_network:
  topology: watts_strogatz
  num_agents: 8
  k: 4
  consolidate_channels: true

llm:
  provider: vllm
  context: {policy: drop_oldest, window: 16000}
  vllm:
    auto_start_server: true   # a server that already answers on the port is used as it is
    persistent_server: false  # true keeps it warm for the next run
    startup_timeout: 900      # the first start downloads the weights
    params: {max_tokens: 1024}
    models:
      - checkpoint: Qwen/Qwen2.5-7B-Instruct   # its name chooses the tool-call parser
        port: 8000
        max_model_len: 16000
        gpu_memory_utilization: 0.9
