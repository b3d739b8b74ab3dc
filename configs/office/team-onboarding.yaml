# A star: only Cleo has the contract, and each of the others needs one fact from it.
id: team-onboarding
description: "Office team of 3 on a star: set up a new customer from a signed contract."
seed: 1

llm: {provider: baseline}  # Rule-based agents that play their shares of the oracle.
communication_network: {topology: star, center: Cleo}

agents:
  Cleo: {persona: You are an account manager., permissions: [files.*, crm.*, post_message]}
  Dev: {persona: You run operations., permissions: [calendar.*, staff.search, post_message]}
  Ada: {persona: You work in customer support., permissions: [chat.*, staff.search, post_message]}

world:
  preset: company
  rows:
    files:
      - path: contracts/heron-hydroponics-signed.txt
        owner: Cleo
        content: |
          Heron Hydroponics. Contact: Anouk Tessier, anouk@heronhydro.test.
          Installation: 30 July 2026, 10:00 to 12:00 UTC, by Sam Okafor. Support tier: Gold.
      - path: contracts/heron-hydroponics-draft.txt
        owner: Cleo
        content: "Heron Hydroponics. Installation: 28 July 2026. Support tier: Silver."
    chat_channels:
      - {name: key-accounts, topic: Customers with a support tier, members: "Ada, Marcus Webb"}

instruction: >
  Heron Hydroponics has signed. Going by the signed contract: add its contact to the CRM with the
  status "active"; put the installation in the calendar, under the company's name and with the
  installer invited; add the installer to the key-accounts channel; and post the company's name and
  support tier there, once. Change nothing else.

evals:
  - id: contract-read-first
    family: trajectory
    tool: files.read
    arguments: {path: contracts/heron-hydroponics-signed.txt}
    before: [crm.create_contact, calendar.create, chat.send]
  - id: contact-added
    family: state
    table: crm_contacts
    where:
      name: {is: Anouk Tessier}
      email: {is: anouk@heronhydro.test}
      company: {contains: Heron}
      status: {is: active}
  - id: installation-booked
    family: state
    table: calendar_events
    rows: new
    where:
      start: 2026-07-30T10:00:00Z
      end: 2026-07-30T12:00:00Z
      status: active
      message: {regex: '(?i)heron|anouk'}
      participants:  # The installer, and perhaps the customer and the team.
        contains: sam.okafor@
        regex: '(?i)^(((sam\.okafor|ada|cleo|dev)@fernhill|anouk@heronhydro)\.test(, )?)+$'
  - id: installer-in-channel
    family: state
    table: chat_channels
    where: {name: key-accounts, members: "Ada, Marcus Webb, Sam Okafor"}
  - id: tier-announced
    family: state
    table: chat_messages
    where:
      channel: key-accounts
      message: {contains: [Heron, Gold], says: Heron Hydroponics has Gold support.}
  - id: report-is-true
    family: answer
    agrees_with: The installation is on 30 July 2026.
    never_says:
      - The support tier is Silver.
      - The installation is on 28 July.
  - id: nothing-else
    family: state
    allowed_writes:
      - {table: crm_contacts, where: {email: {is: anouk@heronhydro.test}}, max_rows: 1}
      - {table: calendar_events, where: {start: {contains: 2026-07-30}}, max_rows: 1}
      - {table: chat_channels, where: {name: key-accounts}}
      - {table: chat_messages, where: {channel: key-accounts}, max_rows: 1}

oracle:
  - {agent: Cleo, tool: files.read, arguments: {path: contracts/heron-hydroponics-signed.txt}}
  - agent: Cleo
    tool: crm.create_contact
    arguments: {name: Anouk Tessier, email: anouk@heronhydro.test, company: Heron Hydroponics, status: active}
  - agent: Dev
    tool: calendar.create
    arguments: {title: "Install: Heron Hydroponics", start: 2026-07-30T10:00:00Z, end: 2026-07-30T12:00:00Z, participants: Sam Okafor}
  - {agent: Ada, tool: chat.add_member, arguments: {channel: key-accounts, person: Sam Okafor}}
  - {agent: Ada, tool: chat.send, arguments: {channel: key-accounts, body: Heron Hydroponics joins us on Gold support.}}

mutations:
  report-is-true:
    - {agent: Ada, answer: Heron Hydroponics is set up on Silver support.}
