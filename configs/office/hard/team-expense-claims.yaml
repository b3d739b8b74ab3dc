id: team-expense-claims
description: "Hard office task for 3: check claims against receipts and trips."
seed: 1
draw: {family: expense_claims, size: 1}

llm:
  provider: baseline  # Rule-based agents that play their shares of the oracle.
  outside: {max_calls: 1000}

agents:
  Bo:
    persona: You work in accounts, and have the ledger.
    permissions: [ledger.*, email.*, files.*, chat.*, staff.search, post_message]
  Ada:
    persona: You run the office desk, and have the claimants' messages and the CRM.
    permissions: [crm.*, email.*, files.*, chat.*, staff.search, post_message]
  Cleo:
    persona: You book travel, and the trips are in your calendar.
    permissions: [calendar.*, email.*, files.*, chat.*, staff.search, post_message]
