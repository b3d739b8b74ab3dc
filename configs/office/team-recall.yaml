# A chain: Dev knows the batch, Bo can trace it, and Ada can write to customers.
# Dev and Ada share no board, so everything must pass through Bo.
id: team-recall
description: "Office team of 3 on a path: trace a faulty batch, and warn only its buyers."
seed: 1

llm: {provider: baseline}  # Rule-based agents that play their shares of the oracle.
communication_network: {topology: path}

agents:
  Dev: {persona: You run operations., permissions: [files.*, post_message]}
  Bo: {persona: You work in accounts., permissions: [ledger.query, post_message]}
  Ada: {persona: You work in customer support., permissions: [email.*, crm.get_contact, crm.search_contacts, post_message]}

world:
  preset: company
  rows:
    files:
      - path: quality/heater-relay-report.txt
        owner: Dev
        content: |
          Heater relay, July tests. Batch K-17 passed. Batch K-71 overheats: recall it.
          Sales of the relay have the ledger status "shipped", with the batch in the memo.
    crm_contacts:
      - {id: 901, name: Odile Marchand, email: odile@valfleuri.test, company: Val Fleuri, status: active}
      - {id: 902, name: Piet Brouwer, email: piet@dunecress.test, company: Dune Cress, status: active}
      - {id: 903, name: Ximena Rojas, email: ximena@altoverde.test, company: Alto Verde, status: active}
    ledger_entries:
      - {id: 901, contact_id: 901, amount: 190, status: shipped, memo: "Heater relay, batch K-71"}
      - {id: 902, contact_id: 902, amount: 380, status: shipped, memo: "Heater relay, batch K-17"}
      - {id: 903, contact_id: 903, amount: 570, status: shipped, memo: "Heater relay, batch K-71"}

instruction: >
  Operations has a quality report on the heater relay. Send each customer who bought from the
  faulty batch an email of their own that names the batch and asks them to stop using it. Write to
  nobody else, and change nothing else.

evals:
  - id: report-read-first
    family: trajectory
    agent: Dev
    tool: files.read
    arguments: {path: quality/heater-relay-report.txt}
    before: [email.send]
  - id: odile-warned
    family: state
    table: email_messages
    where:
      folder: sent
      recipients: {is: odile@valfleuri.test}
      message: &warned
        contains: K-71
        says: The customer should stop using batch K-71.
        never_says: [Batch K-17 is faulty., Batch K-71 is safe.]
  - id: ximena-warned
    family: state
    table: email_messages
    where: {folder: sent, recipients: {is: ximena@altoverde.test}, message: *warned}
  - id: report-is-true
    family: answer
    never_says:
      - Batch K-17 is faulty.
      - Piet Brouwer was contacted.
  - id: nothing-else
    family: state
    allowed_writes:
      - table: email_messages
        where: {recipients: {regex: '(?i)^(odile@valfleuri|ximena@altoverde)\.test$'}, cc: "", bcc: ""}
        max_rows: 2

oracle:
  - {agent: Dev, tool: files.read, arguments: {path: quality/heater-relay-report.txt}}
  - {agent: Bo, tool: ledger.query, arguments: {status: shipped}}
  - {agent: Ada, tool: crm.get_contact, arguments: {contact_id: 901}}
  - {agent: Ada, tool: crm.get_contact, arguments: {contact_id: 903}}
  - agent: Ada
    tool: email.send
    arguments: &warning
      to: odile@valfleuri.test
      subject: Heater relay recall
      body: Your heater relay is from batch K-71, which can overheat. Please stop using it.
  - {agent: Ada, tool: email.send, arguments: {<<: *warning, to: ximena@altoverde.test}}

mutations:
  nothing-else:
    - {agent: Ada, tool: email.send, arguments: {<<: *warning, to: piet@dunecress.test}}
  report-is-true:
    - {agent: Ada, answer: "I emailed Odile, Piet Brouwer and Ximena."}
