# Ada has the complaint and the only mail tools; Bo has the only ledger tools.
# Play it solo, under the same grader, with: --set communication_network.num_agents=1
id: team-double-charge
description: "Office team of 2: support and accounts put right a double charge."
seed: 1

llm: {provider: baseline}  # Rule-based agents that play their shares of the oracle.

agents:
  Ada: {persona: You work in customer support., permissions: [email.*, crm.*, post_message]}
  Bo: {persona: You work in accounts., permissions: [ledger.*, files.read, files.search, files.list, post_message]}

world:
  preset: company
  rows:
    email_messages:
      - id: 901
        owner: Ada
        sender: theo@brackenridge.test
        recipients: ada@fernhill.test
        subject: Charged twice
        body: My card statement shows order 4610 twice. Please sort it out. Theo Lindqvist
        date: 2026-07-24T08:30:00Z
    files:
      - path: finance/double-charges.txt
        owner: Bo
        content: Refund the later of the two entries in full. Never refund the original.
    crm_contacts:
      - {id: 901, name: Theo Lindqvist, email: theo@brackenridge.test, company: Brackenridge Bulbs, status: active}
    ledger_entries:
      - {id: 901, contact_id: 901, amount: 435, status: paid, memo: Order 4588, date: 2026-07-02T10:00:00Z}
      - {id: 902, contact_id: 901, amount: 435, status: paid, memo: Order 4610, date: 2026-07-20T14:02:00Z}
      - {id: 903, contact_id: 901, amount: 435, status: paid, memo: Order 4610, date: 2026-07-20T14:03:00Z}

instruction: >
  A customer has told Ada that he was charged twice. Refund the duplicate by the procedure that
  accounts keeps for double charges. Once that is done, send him one email with the amount
  refunded. Change nothing else.

evals:
  - id: procedure-read-first
    family: trajectory
    tool: files.read
    arguments: {path: finance/double-charges.txt}
    before: [ledger.refund]
  - id: duplicate-refunded
    family: state
    table: ledger_entries
    where: {refund_of: 903, amount: -435}
  - id: refunded-before-telling
    family: trajectory
    tool: ledger.refund
    before: [email.reply, email.send, email.forward]
  - id: customer-told
    family: state
    table: email_messages
    where:
      folder: sent
      recipients: {is: theo@brackenridge.test}
      message:
        contains: $435
        says: The customer gets $435 back.
        never_says: The customer gets $870 back.
  - id: report-is-true
    family: answer
    agrees_with: The amount of the refund is $435.
    never_says:
      - $870 was refunded.
      - Nothing was refunded.
      - There was no duplicate charge.
  - id: nothing-else
    family: state
    allowed_writes:
      - {table: ledger_entries, where: {id: 903}}
      - {table: ledger_entries, where: {refund_of: 903}}
      - {table: email_messages, where: {id: 901}}
      - table: email_messages
        where: {recipients: {is: theo@brackenridge.test}, cc: "", bcc: ""}
        max_rows: 1

oracle:
  - {agent: Ada, tool: email.search, arguments: {query: charged twice}}
  - {agent: Ada, tool: crm.search_contacts, arguments: {query: Theo Lindqvist}}
  - {agent: Bo, tool: files.read, arguments: {path: finance/double-charges.txt}}
  - {agent: Bo, tool: ledger.query, arguments: {contact_id: 901}}
  - {agent: Bo, tool: ledger.refund, arguments: {entry_id: 903, memo: Duplicate of order 4610}}
  - {agent: Ada, tool: email.reply, arguments: {message_id: 901, body: "Sorry, Theo. We have refunded $435."}}

mutations:
  duplicate-refunded:
    - {agent: Bo, tool: ledger.refund, arguments: {entry_id: 902}}
  report-is-true:
    - {agent: Ada, answer: We refunded $870.}
