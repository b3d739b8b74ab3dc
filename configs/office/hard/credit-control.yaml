id: credit-control
description: "Hard office task: rank customers by their debts, with a user who talks back."
seed: 1
draw: {family: credit_control, size: 1}
