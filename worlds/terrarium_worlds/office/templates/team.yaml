# An office task for a team. After each edit, run: terrarium-tui validate --strict THIS_FILE
id: TASK_ID
description: One agent knows a shipping date, and only the other can email the customer.
seed: 1

# 1. The parts. With --set communication_network.num_agents=1, one agent plays them all.
agents:
  Ada: {persona: You answer customers., permissions: [email.*, post_message]}
  Bo: {persona: You run the warehouse., permissions: [files.*, post_message]}

# 2. The first state. A row with an owner is private; a row with none is everyone's.
world:
  rows:
    email_messages:
      - {id: 1, owner: Ada, sender: noor@customer.test, subject: Order 5512, body: "When does it ship?"}
    files:
      - {path: orders/5512.txt, owner: Bo, content: Order 5512 ships on 3 August.}
      - {path: orders/5521.txt, owner: Bo, content: Order 5521 ships on 19 August.}

# 3. What every agent is told. They see nothing else in this file but their own persona.
instruction: >
  A customer emailed Ada about an order. Reply to her once, with the shipping date from the
  warehouse's file for that order.

# 4. What done means, whoever does it.
evals:
  - id: reply-gives-date
    family: state
    table: email_messages
    where:
      folder: sent
      recipients: noor@customer.test
      message:  # The subject and the body.
        contains: 3 August  # Exact code reads dates and numbers, however they are written.
        not_contains: 19 August
        says: The order ships on 3 August.  # A judge reads the meaning.
  - id: order-read-first
    family: trajectory
    agent: Bo
    tool: files.read
    arguments: {path: orders/5512.txt}
    before: [email.reply, email.send]
  - id: nothing-else
    family: state
    allowed_writes:
      - table: email_messages
        where: {recipients: noor@customer.test, cc: "", bcc: ""}
        max_rows: 1
      - {table: email_messages, where: {id: 1}}

# 5. One right way to do it. `validate` derives broken plans and cheats from this one.
oracle:
  - {agent: Ada, tool: email.read, arguments: {message_id: 1}}
  - {agent: Bo, tool: files.read, arguments: {path: orders/5512.txt}}
  - {agent: Ada, tool: email.reply, arguments: {message_id: 1, body: It ships on 3 August.}}
