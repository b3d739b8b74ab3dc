description: Colleagues work out when to attend overlapping meetings, each seeing only their own.

simulation:
  seed: 1
  max_planning_rounds: 3    # rounds of talk before everyone commits

environment:
  name: meeting_scheduling
  num_meetings: 8           # more are added until everyone is in a soft one
  timeline_length: 10       # fewer slots make more clashes
  min_participants: 2
  max_participants: 4
  soft_meeting_ratio: 0.7   # soft meetings reward overlap; strict ones need the whole window

communication_network:
  topology: erdos_renyi     # each pair is linked with this probability
  num_agents: 8
  edge_prob: 0.6
  consolidate_channels: true  # one board for each clique, not for each pair

llm:
  provider: baseline        # rule-based agents; try --provider openai --model NAME
