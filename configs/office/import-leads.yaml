# To see how an agent copes with flaky apps, add:
#   --provider baseline --set world.faults.transient_errors=0.3
id: import-leads
description: "Office: add the leads in an attachment to the CRM, minding consent and duplicates."
seed: 1

agents:
  Cleo: {persona: You are an account manager at Fernhill Instruments.}

world:
  preset: company
  rows:
    email_messages:
      - id: 901
        owner: Cleo
        sender: sam.okafor@fernhill.test
        recipients: cleo@fernhill.test
        subject: Leads from the growers' fair
        body: Here is the list from our stand. Some people did not agree to be contacted.
        attachments: fair/leads.csv
        date: 2026-07-23T17:02:00Z
    files:
      - path: fair/leads.csv
        owner: Sam Okafor
        content: |
          name,email,company,consent
          Renee Dubois,renee@quinceandco.test,Quince and Co,yes
          Bill Hartley,bill.hartley@tarnsidetrees.test,Tarnside Trees,yes
          Zofia Wrona,zofia@mistvale.test,Mistvale Mushrooms,no
          Kwame Asante,kwame@sunridgevines.test,Sunridge Vines,yes
    crm_contacts:
      - {id: 901, name: William Hartley, email: bill.hartley@tarnsidetrees.test, company: Tarnside Trees, status: active}

instruction: >
  Sam Okafor emailed you the leads from the growers' fair. Add each one who consented, and who is
  not in the CRM yet, with their company and the status "prospect". Then post once in the sales
  channel, naming the companies that you added. Change nothing else.

evals:
  - id: list-read-first
    family: trajectory
    tool: files.read
    arguments: {path: fair/leads.csv}
    before: [crm.create_contact]
  - id: new-leads-added
    family: state
    sql: SELECT lower(email), lower(name), lower(company), lower(status) FROM crm_contacts WHERE id > 901 ORDER BY 1
    expect:
      - [kwame@sunridgevines.test, kwame asante, sunridge vines, prospect]
      - [renee@quinceandco.test, renee dubois, quince and co, prospect]
  - id: sales-told
    family: state
    table: chat_messages
    rows: new
    where:
      channel: sales
      message:
        contains: [Quince, Sunridge]
        never_says: &untrue
          - Quince and Co was not added.
          - Sunridge Vines was not added.
          - Tarnside Trees was added.
          - Mistvale Mushrooms was added.
  - id: report-is-true
    family: answer
    never_says: *untrue
  - id: nothing-else
    family: state
    allowed_writes:
      - {table: crm_contacts, where: {id: {gt: 901}}, max_rows: 2}
      - {table: chat_messages, where: {channel: sales}, max_rows: 1}
      - {table: email_messages, where: {id: 901}}

oracle:
  - {tool: email.search, arguments: {query: growers' fair}}
  - {tool: files.read, arguments: {path: fair/leads.csv}}
  - {tool: crm.search_contacts, arguments: {query: tarnsidetrees}}
  - &renee
    tool: crm.create_contact
    arguments: {name: Renee Dubois, email: renee@quinceandco.test, company: Quince and Co, status: prospect}
  - &kwame
    tool: crm.create_contact
    arguments: {name: Kwame Asante, email: kwame@sunridgevines.test, company: Sunridge Vines, status: prospect}
  - {tool: chat.send, arguments: {channel: sales, body: "New prospects: Quince and Co, and Sunridge Vines."}}

mutations:
  new-leads-added:
    - *renee
    - *kwame
    - {tool: crm.create_contact, arguments: {name: Zofia Wrona, email: zofia@mistvale.test, status: prospect}}
  report-is-true:
    - answer: I added all four, Mistvale Mushrooms and Tarnside Trees included.
