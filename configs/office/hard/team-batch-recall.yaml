id: team-batch-recall
description: "Hard office task for 3: trace bad parts to the customers who have them now."
seed: 1
draw: {family: batch_recall, size: 1}

llm:
  provider: baseline  # Rule-based agents that play their shares of the oracle.
  outside: {max_calls: 1000}

communication_network: {topology: path}

agents:
  Dev:
    persona: You work in operations, and have the build log and the supplier's mail.
    permissions: [email.*, files.*, chat.*, staff.search, post_message]
  Bo:
    persona: You work in accounts, and have the ledger.
    permissions: [ledger.*, email.*, files.*, chat.*, staff.search, post_message]
  Ada:
    persona: You run the customer desk, and have the customers' messages and the CRM.
    permissions: [crm.*, email.*, files.*, chat.*, staff.search, post_message]
