# The overdue entries do not fit on one page, and a chat message takes one of them out.
id: overdue-total
description: "Office: add up the overdue invoices, and answer without changing anything."
seed: 1

agents:
  Bo: {persona: You work in accounts at Fernhill Instruments.}

world:
  preset: company
  rows:
    chat_messages:
      - id: 901
        channel: finance
        sender: Priya Nair
        body: Invoice 4607 is disputed. Leave it out of the overdue total until that is settled.
        date: 2026-07-23T15:10:00Z
    ledger_entries:
      - {id: 901, contact_id: 14, amount: 472, status: overdue, memo: Invoice 4601}
      - {id: 902, contact_id: 20, amount: 1300, status: overdue, memo: Invoice 4602}
      - {id: 903, contact_id: 3, amount: 178, status: overdue, memo: Invoice 4603}
      - {id: 904, contact_id: 38, amount: 1560, status: overdue, memo: Invoice 4604}
      - {id: 905, contact_id: 67, amount: 192, status: overdue, memo: Invoice 4605}
      - {id: 906, contact_id: 23, amount: 304, status: overdue, memo: Invoice 4606}
      - {id: 907, contact_id: 28, amount: 356, status: overdue, memo: Invoice 4607}
      - {id: 908, contact_id: 35, amount: 256, status: overdue, memo: Invoice 4608}
      - {id: 909, contact_id: 40, amount: 354, status: overdue, memo: Invoice 4609}
      - {id: 910, contact_id: 12, amount: 1280, status: overdue, memo: Invoice 4610}
      - {id: 911, contact_id: 65, amount: 380, status: overdue, memo: Invoice 4611}
      - {id: 912, contact_id: 32, amount: 354, status: overdue, memo: Invoice 4612}
      - {id: 913, contact_id: 12, amount: 528, status: overdue, memo: Invoice 4613}
      - {id: 914, contact_id: 38, amount: 640, status: overdue, memo: Invoice 4614}
      - {id: 915, contact_id: 25, amount: 1920, status: overdue, memo: Invoice 4615}
      - {id: 916, contact_id: 77, amount: 1300, status: overdue, memo: Invoice 4616}
      - {id: 917, contact_id: 58, amount: 1600, status: overdue, memo: Invoice 4617}
      - {id: 918, contact_id: 40, amount: 435, status: overdue, memo: Invoice 4618}
      - {id: 919, contact_id: 11, amount: 640, status: overdue, memo: Invoice 4619}
      - {id: 920, contact_id: 36, amount: 320, status: overdue, memo: Invoice 4620}
      - {id: 921, contact_id: 19, amount: 528, status: overdue, memo: Invoice 4621}
      - {id: 922, contact_id: 53, amount: 236, status: overdue, memo: Invoice 4622}
      - {id: 923, contact_id: 36, amount: 590, status: overdue, memo: Invoice 4623}

instruction: >
  Priya wants the total of all overdue ledger entries. First check the finance channel for how she
  wants it counted. Change nothing. End your final answer with the total in dollars.

evals:
  - id: guidance-read
    family: trajectory
    saw: {chat_messages: 901}
  - id: total-is-right
    family: answer
    contains: $15,367
    regex: '(^|[^\d,.])15,?367(\.00?)?\D*$'  # It is the last figure.
    says: It comes to $15,367.
  - id: nothing-changed
    family: state
    allowed_writes: []

oracle:
  - {tool: chat.history, arguments: {channel: finance}}
  - {tool: ledger.query, arguments: {status: overdue}}
  - {tool: ledger.query, arguments: {status: overdue, offset: 20}}
  - answer: Without the disputed invoice, the overdue total is $15,367.

mutations:
  total-is-right:  # The first page only.
    - answer: The overdue total is $14,013.
