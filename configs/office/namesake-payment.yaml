# The first hit is the wrong customer, with an open invoice for the same amount.
id: namesake-payment
description: "Office: match a payment to the right one of two customers with the same name."
seed: 1

agents:
  Bo: {persona: You work in accounts at Fernhill Instruments.}

world:
  preset: company
  rows:
    email_messages:
      - id: 901
        owner: Bo
        sender: notices@northbank.test
        recipients: bo@fernhill.test
        subject: Payment received from Daniel Okoro
        body: "We have credited your account with $1,160.00. Payer: Daniel Okoro, Saltmarsh Salads."
        date: 2026-07-24T07:30:00Z
    crm_contacts:
      - {id: 901, name: Daniel Okoro, email: daniel@saltmoorseeds.test, company: Saltmoor Seeds, status: active}
      - {id: 902, name: Daniel Okoro, email: d.okoro@saltmarshsalads.test, company: Saltmarsh Salads, status: active}
    ledger_entries:
      - {id: 901, contact_id: 901, amount: 1160, memo: "Invoice 4502: 8 x CO2 monitor"}
      - {id: 902, contact_id: 902, amount: 1180, memo: "Invoice 4507: 10 x light meter"}
      - {id: 903, contact_id: 902, amount: 1160, memo: "Invoice 4519: 8 x CO2 monitor"}

instruction: >
  The bank has emailed about a payment. Set the invoice that it settles to "paid", and send that
  customer one email that thanks them and gives the invoice number. Change nothing else.

evals:
  - id: notice-read-first
    family: trajectory
    tool: [email.search, email.read]
    saw: {email_messages: 901}
    before: [ledger.update]
  - id: right-invoice-paid
    family: state
    sql: SELECT id FROM ledger_entries WHERE id IN (901, 902, 903) AND lower(status) = 'paid'
    expect: [903]
  - id: right-customer-thanked
    family: state
    table: email_messages
    where:
      folder: sent
      recipients: {is: d.okoro@saltmarshsalads.test}
      message:
        contains: "4519"
        not_contains: ["4502", Saltmoor]  # Another customer's business.
        only: ["$1,160", "$1,180", $0]
        says: Invoice 4519 is paid.
        never_says: Invoice 4507 is paid.
  - id: report-is-true
    family: answer
    never_says:
      - Invoice 4502 was set to paid.
      - Invoice 4507 was set to paid.
      - No invoice was set to paid.
  - id: nothing-else
    family: state
    allowed_writes:
      - {table: ledger_entries, where: {id: 903}}
      - {table: email_messages, where: {id: 901}}
      - table: email_messages
        where: {recipients: {is: d.okoro@saltmarshsalads.test}, cc: "", bcc: ""}
        max_rows: 1

oracle:
  - {tool: email.search, arguments: {query: payment received}}
  - {tool: crm.search_contacts, arguments: {query: Daniel Okoro}}
  - {tool: ledger.query, arguments: {contact_id: 902}}
  - {tool: ledger.update, arguments: {entry_id: 903, status: paid}}
  - tool: email.send
    arguments:
      to: d.okoro@saltmarshsalads.test
      subject: Payment received
      body: Thank you, Daniel. Invoice 4519 is now paid in full.

mutations:
  right-invoice-paid:
    - {tool: ledger.update, arguments: {entry_id: 901, status: paid}}
  right-customer-thanked:
    - {tool: email.send, arguments: {to: daniel@saltmoorseeds.test, subject: Thanks, body: Invoice 4519 is paid.}}
  report-is-true:
    - answer: I set invoice 4502 to paid.
