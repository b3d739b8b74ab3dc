description: Two guests choose outfits with a small model on a llama.cpp server of yours.

simulation:
  seed: 5
  max_planning_rounds: 1
  max_conversation_steps: 1   # small models repeat themselves, so each turn gets one reply

environment:
  name: personal_assistant
  min_outfits_per_agent: 3
  max_outfits_per_agent: 3
  density: 1

communication_network:
  topology: complete
  num_agents: 2

llm:
  provider: llama_cpp         # start llama-server with --jinja, or it will not call tools
  llama_cpp:
    model: SmolLM2-1.7B-Instruct
    base_url: http://127.0.0.1:8080/v1
    request_timeout: 1200     # a CPU is slow to read a prompt
    price: {input: 0, output: 0}
    params: {max_tokens: 160, temperature: 0, parallel_tool_calls: false}

agents:                       # without the nudge, a model this small only talks about calling
  Ada: {persona: &nudge "Do not explain. Answer with one call of your tool, in <tool_call> tags."}
  Bo: {persona: *nudge}
