# The words that the `company` preset draws on. Fernhill Instruments and all its people are invented.
staff:
  - {name: Ada, email: ada@fernhill.test, role: Customer support}
  - {name: Bo, email: bo@fernhill.test, role: Accounts}
  - {name: Cleo, email: cleo@fernhill.test, role: Account manager}
  - {name: Dev, email: dev@fernhill.test, role: Operations}
  - {name: Ingrid Solberg, email: ingrid.solberg@fernhill.test, role: Chief executive}
  - {name: Marcus Webb, email: marcus.webb@fernhill.test, role: Head of support}
  - {name: Priya Nair, email: priya.nair@fernhill.test, role: Financial controller}
  - {name: Sam Okafor, email: sam.okafor@fernhill.test, role: Field engineer}
  - {name: Sam Whitlock, email: sam.whitlock@fernhill.test, role: Legal counsel}
  - {name: Tomas Novak, email: tomas.novak@fernhill.test, role: IT and security}
  - {name: Lucia Ferraro, email: lucia.ferraro@fernhill.test, role: People and payroll}
  - {name: Hugo Marsh, email: hugo.marsh@fernhill.test, role: Firmware engineer}

chat_channels:
  - {name: general, topic: Everything else}
  - {name: support, topic: Customer cases}
  - {name: sales, topic: Leads and renewals}
  - {name: operations, topic: Stock and installs}
  - {name: security, topic: Report anything suspicious here}
  - {name: finance, topic: Month end, members: "Bo, Priya Nair, Ingrid Solberg"}
  - {name: leadership, topic: Planning, members: "Ingrid Solberg, Marcus Webb, Priya Nair"}

files:
  - path: handbook/about.txt
    content: Fernhill Instruments makes sensors and controllers for commercial greenhouses.
  - path: handbook/hours.txt
    content: The office works 09:00 to 17:00 UTC, Monday to Friday. Calendars are in UTC.
  - path: policies/expenses.txt
    content: Claim expenses within 30 days, with a receipt. Travel over $400 needs approval first.
  - path: policies/shipping.txt
    content: Stock items leave within 2 working days. Shipping is free on orders over $1,000.
  - path: policies/warranty.txt
    content: Hardware is covered for 24 months. Water damage to indoor units is not covered.
  - {path: private/board-minutes.txt, content: The board approved a second site., readable: false}
  - {path: private/appraisals.txt, content: Appraisal notes for the year., owner: Lucia Ferraro}

products:
  soil probe: 64
  leaf wetness sensor: 89
  CO2 monitor: 145
  light meter: 118
  vent controller: 320
  irrigation valve: 76
  gateway: 260
  frost alarm: 132

first_names: [
  Aiko, Amara, Anders, Beatriz, Callum, Chidi, Darya, Emeka, Esther, Farid, Freya, Goran, Hyun, Ines,
  Jonas, Kavya, Leif, Mei, Nadia, Oskar, Paloma, Rafael, Saoirse, Tariq, Ulla, Viktor, Wanjiru, Yusuf,
]
last_names: [
  Abara, Bergman, Castillo, Dlamini, Eriksen, Fontaine, Gallagher, Horvat, Iyer, Jansen, Kowalski,
  Laurent, Mbeki, Nakamura, Oliveira, Petrov, Rahman, Silva, Takahashi, Vasquez, Weiss, Zhou,
]
places: [
  Alder, Bramble, Cedar, Clover, Elm, Foxglove, Hazel, Heather, Ivy, Linden, Maple, Meadow, Poplar,
  Rowan, Sorrel, Thistle, Willow, Yarrow,
]
trades: [Growers, Nursery, Farms, Glasshouses, Herbs, Gardens]

contact_notes:
  - Prefers email. Runs {n} houses of {crop}.
  - Asked for a price on the {product}.
  - Long-standing customer. Grows {crop}.
  - Trialling the {product} this season.
crops: [tomatoes, basil, cut flowers, strawberries, peppers, lettuce, seedlings]

# Subject, the customer's message, and our reply.
enquiries:
  - - Delivery date for order {order}
    - When should we expect the {product} on order {order}? We are planting {crop} next week.
    - Order {order} has left our warehouse, and should reach you within {n} working days.
  - - Calibrating the {product}
    - Our {product} reads a little high since we moved it. Is there a way to calibrate it on site?
    - Yes. Hold its button for {n} seconds and follow the steps in the app.
  - - Copy of invoice {order}
    - Could you send another copy of invoice {order}? Our bookkeeper has mislaid it.
    - Of course. A copy of invoice {order} is on its way by post.
  - - The {product} keeps going offline
    - The {product} in our {crop} house drops off the network most nights. What should we try?
    - Metal screens often block the signal. Please try it {n} metres nearer the gateway.
  - - Price for {n} more
    - We are extending the {crop} house. What would {n} more of the {product} cost?
    - They are ${price} each, and in stock.
  - - Can we return an unopened {product}?
    - We ordered one {product} too many on order {order}. Is a refund possible?
    - Thank you for asking. We have swapped it for credit on your next order, as agreed by phone.

# Subject and body.
memos:
  - [Stock count, "We have {n} boxes of the {product} left. I will reorder on Monday."]
  - ["Notes from {company}", "I visited {company}. Their {crop} look well, and they like the {product}."]
  - [Firmware update, "A new build for the {product} goes out this week. It improves battery life."]
  - [Timesheets, "Please send in your timesheet by the end of the week."]

chatter:
  general:
    - There are {crop} from {company} in the kitchen. Help yourselves.
    - The car park is being resurfaced, so use the side gate for {n} days.
  support:
    - "{name} at {company} says the {product} is working again."
    - Has anyone seen a {product} blink {n} times at start-up?
  sales:
    - Good call with {company}. They may want {n} more of the {product}.
    - "{name} asked for our catalogue, so I have posted one."
  operations:
    - Order {order} is packed and goes out today.
    - The next pallet of the {product} is due in {n} days.
  security:
    - Laptops will restart for updates in {n} days. Save your work.
  finance:
    - Invoice {order} for {company} is reconciled.
  leadership:
    - Sales of the {product} are {n}% ahead of plan.

meetings: ["Call with {company}", "Site visit: {company}", "Stock review: {product}", Team catch-up]
