id: team-order-desk
description: "Hard office task for 3: share out scarce stock among orders that keep changing."
seed: 1
draw: {family: order_desk, size: 1}

llm:
  provider: baseline  # Rule-based agents that play their shares of the oracle.
  outside: {max_calls: 1000}

agents:
  Bo:
    persona: You work in accounts, and have the ledger.
    permissions: [ledger.*, email.*, files.*, chat.*, staff.search, post_message]
  Ada:
    persona: You run the sales desk, and have the customers' messages and the CRM.
    permissions: [crm.*, email.*, files.*, chat.*, staff.search, post_message]
  Dev:
    persona: You work in operations, and have the stock counts and the warehouse's mail.
    permissions: [email.*, files.*, chat.*, staff.search, post_message]
