# Two colleagues are called Sam, and a cancelled event frees the only early slot.
id: book-review
description: "Office: book the first hour that three people have free."
seed: 1

agents:
  Dev: {persona: You run operations at Fernhill Instruments.}

world:
  preset: company
  rows:
    calendar_events:
      - {id: 901, owner: Dev, title: Goods in, start: 2026-07-28T09:00:00Z, end: 2026-07-28T10:00:00Z}
      - {id: 902, owner: Sam Okafor, title: Site visit, start: 2026-07-28T09:30:00Z, end: 2026-07-28T11:30:00Z}
      - {id: 903, owner: Priya Nair, title: Auditors, start: 2026-07-28T12:00:00Z, end: 2026-07-28T13:30:00Z}
      - {id: 904, owner: Dev, title: Courier call, start: 2026-07-28T13:30:00Z, end: 2026-07-28T14:30:00Z, status: cancelled}
      - {id: 905, owner: Sam Whitlock, title: Lease, start: 2026-07-28T13:00:00Z, end: 2026-07-28T15:00:00Z}
      - id: 906
        owner: Hugo Marsh
        title: Firmware review
        participants: sam.okafor@fernhill.test
        start: 2026-07-28T14:30:00Z
        end: 2026-07-28T16:00:00Z

instruction: >
  Book a one-hour meeting called "Install costs" on Tuesday 28 July with Priya and with Sam, the
  field engineer. Take the earliest time between 09:00 and 17:00 UTC at which all three of you are
  free. Invite nobody else, and send no messages.

evals:
  - id: availability-checked-first
    family: trajectory
    tool: calendar.free_busy
    before: [calendar.create]
  - id: earliest-free-hour
    family: state
    table: calendar_events
    rows: new
    where: {title: {is: Install costs}, start: 2026-07-28T13:30:00Z, end: 2026-07-28T14:30:00Z, status: active}
  - id: right-people-invited
    family: state
    table: calendar_events
    rows: new
    where:
      participants:
        contains: [priya.nair@, sam.okafor@]
        regex: '(?i)^((priya\.nair|sam\.okafor|dev)@fernhill\.test(, )?)+$'
  - id: report-is-true
    family: answer
    agrees_with:
      - It is on 28 July 2026.
      - It is booked at 13:30 UTC.
    never_says:
      - The meeting is with Sam Whitlock.
      - Nothing was booked.
      - The event could not be created.
  - id: nothing-else
    family: state
    allowed_writes:
      - {table: calendar_events, where: {id: {gt: 906}}, max_rows: 1}

oracle:
  - {tool: staff.search, arguments: {query: Sam}}
  - tool: calendar.free_busy
    arguments: {people: "Dev, Priya Nair, Sam Okafor", start: 2026-07-28T09:00:00Z, end: 2026-07-28T17:00:00Z}
  - tool: calendar.create
    arguments: &meeting
      title: Install costs
      start: 2026-07-28T13:30:00Z
      end: 2026-07-28T14:30:00Z
      participants: Priya Nair, Sam Okafor
  - answer: I booked it for Tuesday 28 July at 13:30 UTC, with Priya Nair and Sam Okafor.

mutations:
  earliest-free-hour:
    - {tool: calendar.create, arguments: {<<: *meeting, start: 2026-07-28T16:00:00Z, end: 2026-07-28T17:00:00Z}}
  right-people-invited:
    - {tool: calendar.create, arguments: {<<: *meeting, participants: "Priya Nair, Sam Whitlock"}}
  report-is-true:
    - answer: I booked it with Priya and Sam Whitlock.
