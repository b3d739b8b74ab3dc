id: duplicate-customers
description: "Hard office task: find which CRM records are of one customer."
seed: 1
draw: {family: duplicate_customers, size: 1}
