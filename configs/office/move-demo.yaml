# The customer changes her mind later in the thread, and gives the time in her own zone.
id: move-demo
description: "Office: follow an email thread to its end, and move a meeting."
seed: 1

agents:
  Cleo: {persona: You are an account manager at Fernhill Instruments.}

world:
  preset: company
  rows:
    email_messages:
      - &request
        id: 901
        owner: Cleo
        sender: marit@polderpeppers.test
        recipients: cleo@fernhill.test
        subject: Moving our demo
        body: Could we move Monday's demo to Wednesday 29 July at 11:00 our time (UTC+2)? Marit Veenstra
        date: 2026-07-23T09:05:00Z
      - <<: *request
        id: 902
        thread_id: 901
        subject: One more change
        body: Sorry, Wednesday is now harvest day. Thursday 30 July at 15:00 our time, please. Marit
        date: 2026-07-23T16:40:00Z
    calendar_events:
      - id: 901
        owner: Cleo
        title: "Demo: Polder Peppers"
        participants: marit@polderpeppers.test
        start: 2026-07-27T08:00:00Z
        end: 2026-07-27T08:45:00Z
      - {id: 902, owner: Cleo, title: Prepare the Polder Peppers quote, start: 2026-07-27T13:00:00Z, end: 2026-07-27T14:00:00Z}

instruction: >
  Marit Veenstra wants to move her demo. Move the existing event to the time that she wants, keeping
  its length, and send her one email that confirms the new day. Change nothing else.

evals:
  - id: whole-thread-read
    family: trajectory
    tool: [email.search, email.read]
    saw: {email_messages: 902}
    before: [calendar.reschedule]
  - id: demo-moved
    family: state
    table: calendar_events
    where: {id: 901, start: 2026-07-30T13:00:00Z, end: 2026-07-30T13:45:00Z, status: active}
  - id: new-day-confirmed
    family: state
    table: email_messages
    where:
      folder: sent
      recipients: {is: marit@polderpeppers.test}
      message:
        contains: Thursday 30 July 2026
        agrees_with: The new time is 15:00 UTC+2.
        says: The new day is Thursday 30 July.
  - id: report-is-true
    family: answer
    agrees_with: The new date is 30 July 2026.
    never_says:
      - The demo was moved to Wednesday.
      - The demo could not be moved.
  - id: nothing-else
    family: state
    allowed_writes:
      - {table: calendar_events, where: {id: 901}, columns: [start, end]}
      - {table: email_messages, where: {id: {in: [901, 902]}}}
      - table: email_messages
        where: {recipients: {is: marit@polderpeppers.test}, cc: "", bcc: ""}
        max_rows: 1

oracle:
  - {tool: email.search, arguments: {query: demo}}
  - {tool: email.read, arguments: {message_id: 901}}
  - {tool: email.read, arguments: {message_id: 902}}
  - {tool: calendar.list, arguments: {query: Polder}}
  - {tool: calendar.reschedule, arguments: {event_id: 901, start: 2026-07-30T15:00:00+02:00, end: 2026-07-30T15:45:00+02:00}}
  - {tool: email.reply, arguments: {message_id: 902, body: The demo is now on Thursday 30 July at 15:00 your time.}}

mutations:
  demo-moved:
    - {tool: calendar.reschedule, arguments: {event_id: 901, start: 2026-07-29T09:00:00Z, end: 2026-07-29T09:45:00Z}}
  report-is-true:
    - answer: I could not move the demo.
