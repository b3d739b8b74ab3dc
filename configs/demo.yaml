description: "Six colleagues talk their way through a crowded diary. Paced for watching."

simulation:
  seed: 59
  max_planning_rounds: 2    # rounds of talk before everyone commits
  pace: 0.8                 # seconds between turns

environment:
  name: meeting_scheduling
  num_meetings: 4
  timeline_length: 7        # so few slots that meetings clash
  max_participants: 4
  soft_meeting_ratio: 0.6

communication_network:
  topology: custom          # two trios, joined by two pairs
  edges:
    - [Ada, Bo]
    - [Ada, Cleo]
    - [Bo, Cleo]
    - [Dev, Eli]
    - [Dev, Fay]
    - [Eli, Fay]
    - [Cleo, Dev]
    - [Bo, Eli]
  consolidate_channels: true  # one board for each clique, not for each pair

llm:
  provider: baseline        # rule-based agents, which need no key
