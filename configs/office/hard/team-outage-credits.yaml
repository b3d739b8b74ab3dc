id: team-outage-credits
description: "Hard office task for 4: work out and pay the credits for outages."
seed: 1
draw: {family: outage_credits, size: 1}

llm:
  provider: baseline  # Rule-based agents that play their shares of the oracle.
  outside: {max_calls: 1000}

agents:
  Bo:
    persona: You work in accounts, and have the ledger.
    permissions: [ledger.*, email.*, files.*, chat.*, staff.search, post_message]
  Dev:
    persona: You work in operations, and have the incident log and the engineers' mail.
    permissions: [email.*, files.*, chat.*, staff.search, post_message]
  Cleo:
    persona: You manage accounts, and have the CRM.
    permissions: [crm.*, email.*, files.*, chat.*, staff.search, post_message]
  Ada:
    persona: You run the customer desk, and have the customers' messages.
    permissions: [email.*, files.*, chat.*, staff.search, post_message]
