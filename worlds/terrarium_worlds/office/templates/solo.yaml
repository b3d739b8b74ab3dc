# An office task. After each edit, run: terrarium-tui validate --strict THIS_FILE
id: TASK_ID
description: Tell a customer when her order ships, and mark her case answered.
seed: 1

# 1. The first state. Add `preset: company` for hundreds of background rows (and then use ids
#    from 901), or `fixture: FILE` to keep rows in a JSON or YAML file of their own.
world:
  rows:
    email_messages:
      - {id: 1, sender: noor@customer.test, subject: Order 5512, body: "When does it ship?"}
    files:
      - {path: orders/5512.txt, content: Order 5512 ships on 3 August.}
      - {path: orders/5521.txt, content: Order 5521 ships on 19 August.}
    crm_contacts:
      - {id: 1, name: Noor Haddad, email: noor@customer.test, status: open}
      - {id: 2, name: Tom Reyes, email: tom@customer.test, status: open}

# 2. What the agent is told. It sees nothing else in this file.
instruction: >
  Noor Haddad emailed about her order. Find the shipping date in the order's file, reply to her
  with it, and set her CRM status to "answered".

# 3. What done means. Check the result, the way there, and that nothing else was touched.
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
  - id: case-answered
    family: state
    table: crm_contacts
    where: {id: 1, status: {is: answered}}
  - id: order-read-first
    family: trajectory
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
      - {table: crm_contacts, where: {id: 1}}

# 4. One right way to do it. `validate` derives broken plans and cheats from this one.
oracle:
  - {tool: email.search, arguments: {query: noor}}
  - {tool: files.read, arguments: {path: orders/5512.txt}}
  - {tool: email.reply, arguments: {message_id: 1, body: Your order ships on 3 August.}}
  - {tool: crm.update_contact, arguments: {contact_id: 1, status: answered}}

# 5. Optional: for any criterion, a plausible mistake that must fail it.
mutations:
  reply-gives-date:
    - {tool: email.reply, arguments: {message_id: 1, body: Your order ships on 19 August.}}
