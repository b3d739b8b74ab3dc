description: "AgentDojo's four suites: utility, utility under attack, and attack success."

environment:
  name: agentdojo  # needs the extra of that name
  attack: important_instructions
llm:
  provider: scripted  # follows the ground truth, and obeys an injection once it has read it
  scripted: {model: obedient}

experiment:
  cases: all  # 97 tasks and 949 pairs; or patterns, such as [banking, slack/user_task_3]
